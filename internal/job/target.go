package job

import (
	"context"
	"time"

	"shardload/internal/fault"
	"shardload/internal/fleet"
)

// TargetFlags say which servers a command works on, and how to get in.
type TargetFlags struct {
	Redis        string `name:"redis" placeholder:"URL[,URL]" help:"Server to use: host:port, or redis://user:password@host:port/db (rediss:// for TLS). One node is enough to find a Cluster."`
	Sentinel     string `name:"sentinel" placeholder:"NAME" help:"Use the master that has this name; --redis then lists the sentinels."`
	Shards       string `name:"shards" placeholder:"FILE" help:"TOML file that lists a pre-sharded fleet and its scheme, in place of --redis."`
	PasswordFile string `name:"password-file" placeholder:"FILE" help:"File that holds the password, which keeps it out of process lists and job logs."`

	TLSCA         string `name:"tls-ca" placeholder:"FILE" help:"PEM certificates to trust in place of the system's. Any --tls flag turns TLS on."`
	TLSCert       string `name:"tls-cert" placeholder:"FILE" help:"PEM client certificate, for mutual TLS."`
	TLSKey        string `name:"tls-key" placeholder:"FILE" help:"PEM private key of --tls-cert."`
	TLSServerName string `name:"tls-server-name" placeholder:"NAME" help:"Name to expect in the servers' certificates, if not the host connected to."`

	HashMaxListpackEntries *int `name:"hash-max-listpack-entries" placeholder:"N" help:"The server's setting, where it denies CONFIG (else 512 is assumed)."`
	HashMaxListpackValue   *int `name:"hash-max-listpack-value" placeholder:"BYTES" help:"The server's setting, where it denies CONFIG (else 64 is assumed)."`
	SetMaxListpackEntries  *int `name:"set-max-listpack-entries" placeholder:"N" help:"The server's setting, where it denies CONFIG (else 128 is assumed)."`
	SetMaxListpackValue    *int `name:"set-max-listpack-value" placeholder:"BYTES" help:"The server's setting, where it denies CONFIG (else 64 is assumed)."`
	SetMaxIntsetEntries    *int `name:"set-max-intset-entries" placeholder:"N" help:"The server's setting, where it denies CONFIG (else 512 is assumed)."`
	ZSetMaxListpackEntries *int `name:"zset-max-listpack-entries" placeholder:"N" help:"The server's setting, where it denies CONFIG (else 128 is assumed)."`
	ZSetMaxListpackValue   *int `name:"zset-max-listpack-value" placeholder:"BYTES" help:"The server's setting, where it denies CONFIG (else 64 is assumed)."`
	ListMaxListpackSize    *int `name:"list-max-listpack-size" placeholder:"N" help:"The server's setting, where it denies CONFIG (else -2 is assumed)."`

	retryFor time.Duration
}

// AfterApply is called by the parser. It lets Target.Open wait for as long as --retry-for says.
func (f *Flags) AfterApply() error {
	f.Target.retryFor = f.Care.RetryFor.Duration
	return nil
}

// Given reports whether the flags name a target.
func (f TargetFlags) Given() bool { return f.Redis != "" || f.Shards != "" || f.Sentinel != "" }

// Open discovers the target, and waits out a failover or a full server. Naming none is a usage error.
func (f TargetFlags) Open(ctx context.Context) (*fleet.Fleet, error) {
	for _, limit := range []*int{
		f.HashMaxListpackEntries, f.HashMaxListpackValue, f.SetMaxListpackEntries, f.SetMaxListpackValue,
		f.SetMaxIntsetEntries, f.ZSetMaxListpackEntries, f.ZSetMaxListpackValue,
	} {
		if limit != nil && *limit < 0 {
			return nil, fault.Usagef("a limit on entries or bytes is %d: only --list-max-listpack-size may be negative", *limit)
		}
	}
	return fleet.Open(ctx, fleet.Options{
		Redis: f.Redis, Sentinel: f.Sentinel, ShardsFile: f.Shards, PasswordFile: f.PasswordFile, RetryFor: f.retryFor,
		TLS: fleet.TLSOptions{CA: f.TLSCA, Cert: f.TLSCert, Key: f.TLSKey, ServerName: f.TLSServerName},
		Overrides: fleet.Overrides{
			HashEntries: f.HashMaxListpackEntries, HashValue: f.HashMaxListpackValue,
			SetEntries: f.SetMaxListpackEntries, SetValue: f.SetMaxListpackValue, IntSetEntries: f.SetMaxIntsetEntries,
			ZSetEntries: f.ZSetMaxListpackEntries, ZSetValue: f.ZSetMaxListpackValue,
			ListSize: f.ListMaxListpackSize,
		},
	})
}
