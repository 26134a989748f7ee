package main

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"runtime"
	"time"

	"shardload/internal/dataset"
	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/job"
	"shardload/internal/relay"
	"shardload/internal/report"
	"shardload/internal/serve"
)

type serveCommand struct {
	Listen             string       `default:"127.0.0.1:6380" placeholder:"ADDR" help:"Where clients connect (127.0.0.1:6380). Anywhere but loopback needs a password."`
	ListenPasswordFile string       `placeholder:"FILE" help:"File that holds the password that clients must give."`
	ListenTLSCert      string       `name:"listen-tls-cert" placeholder:"FILE" help:"PEM certificate: clients must use TLS."`
	ListenTLSKey       string       `name:"listen-tls-key" placeholder:"FILE" help:"PEM private key of --listen-tls-cert."`
	Metrics            string       `placeholder:"ADDR" help:"Serve /metrics and /healthz over HTTP here."`
	MaxClients         int          `default:"10000" placeholder:"N" help:"Turn away connections beyond this many (10000)."`
	MaxRequest         job.Size     `default:"16MiB" placeholder:"SIZE" help:"Drop a client that sends a larger command (16MiB)."`
	ReadTimeout        job.Duration `default:"5s" placeholder:"TIME" help:"How long a read looks for a server that can answer (5s)."`
}

func (serveCommand) Help() string {
	return `Clients use the keys as they were loaded, whatever the version, layout and compression. Reads go to
healthy replicas, and to a master only if it has none. SIGTERM stops it after the replies in flight.

Example:

    loader serve --shards shards.toml --dataset ctr --listen 127.0.0.1:6380 --metrics 127.0.0.1:9380
    redis-cli -p 6380 GET user:42`
}

func (c *serveCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	if err := flags.Dataset.CheckNames(); err != nil {
		return err
	}
	if label := flags.Dataset.Version; label != "" && label != dataset.CurrentLabel {
		return fault.Usagef("serve follows the current version: leave out --dataset-version")
	}
	addr, opts, err := c.options()
	if err != nil {
		return err
	}
	// The work is mostly system calls, and idle threads that look for more take CPU from the clients and servers nearby.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0)/2, 1))
	}
	servers, err := flags.Target.Open(ctx)
	if err != nil {
		return err
	}
	defer servers.Close()
	data, err := relay.Open(ctx, servers, relay.Options{Dataset: flags.Dataset.Name, Timeout: c.ReadTimeout.Duration, Notef: console.Notef})
	if err != nil {
		return err
	}
	defer data.Close()
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return err
	}
	defer listener.Close()
	server := serve.New(data, opts)
	if c.Metrics != "" {
		webListener, err := net.Listen("tcp", c.Metrics)
		if err != nil {
			return err
		}
		web := &http.Server{Handler: server.Handler(), ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
		defer web.Close()
		go func() { _ = web.Serve(webListener) }() // until Close
		console.Notef("metrics are at http://%s/metrics", webListener.Addr())
	}
	console.Notef("listening on %s", listener.Addr())
	server.Serve(ctx, listener)
	return nil
}

func (c *serveCommand) options() (addr *net.TCPAddr, opts serve.Options, err error) {
	opts = serve.Options{MaxClients: c.MaxClients, MaxRequest: int(c.MaxRequest)}
	switch addr, err = net.ResolveTCPAddr("tcp", c.Listen); {
	case err != nil:
		return nil, opts, fault.Usagef("--listen wants HOST:PORT: %w", err)
	case !addr.IP.IsLoopback() && c.ListenPasswordFile == "":
		return nil, opts, fault.Usagef("--listen %s lets other machines read the dataset, so it needs --listen-password-file", fault.Quote(c.Listen))
	case c.MaxClients < 1 || c.MaxRequest < 1<<10 || c.MaxRequest > 1<<30:
		return nil, opts, fault.Usagef("--max-clients must be 1 or more, and --max-request from 1KiB to 1GiB")
	case (c.ListenTLSCert == "") != (c.ListenTLSKey == ""):
		return nil, opts, fault.Usagef("--listen-tls-cert and --listen-tls-key go together: give both")
	}
	if opts.Password, err = fleet.ReadPassword("--listen-password-file", c.ListenPasswordFile); err != nil || c.ListenTLSCert == "" {
		return addr, opts, err
	}
	pair, err := tls.LoadX509KeyPair(c.ListenTLSCert, c.ListenTLSKey)
	if err != nil {
		return nil, opts, fault.Usagef("--listen-tls-cert and --listen-tls-key: %w", err)
	}
	opts.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	return addr, opts, nil
}
