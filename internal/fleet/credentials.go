package fleet

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"strconv"
	"strings"

	"shardload/internal/fault"
)

// TLSOptions are PEM files and the name to verify. Setting any of them turns TLS on for every server.
type TLSOptions struct{ CA, Cert, Key, ServerName string }

func (o TLSOptions) config() (*tls.Config, error) {
	config := &tls.Config{ServerName: o.ServerName, MinVersion: tls.VersionTLS12}
	if o.CA != "" {
		pem, err := os.ReadFile(o.CA)
		if err != nil {
			return nil, fault.Usagef("--tls-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fault.Usagef("--tls-ca: %s holds no PEM certificate", o.CA)
		}
	}
	if (o.Cert == "") != (o.Key == "") {
		return nil, fault.Usagef("--tls-cert and --tls-key go together: give both")
	}
	if o.Cert != "" {
		pair, err := tls.LoadX509KeyPair(o.Cert, o.Key)
		if err != nil {
			return nil, fault.Usagef("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

const byteOrderMark = "\uFEFF"

func readPassword(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	content, err := os.ReadFile(path)
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		// The path is left out in case the password itself was given in its place.
		return "", fault.Usagef("--password-file: cannot read the file: %w", failure.Err)
	}
	password := strings.TrimRight(strings.TrimPrefix(string(content), byteOrderMark), "\r\n")
	if password == "" || strings.Contains(password, "\n") {
		return "", fault.Usagef("--password-file: %s must hold the password on one line, and nothing else", path)
	}
	return password, nil
}

// withFlags completes a URL's login with the password file and the TLS options.
func (f *Fleet) withFlags(l login) login {
	return l.or(login{password: f.password, tls: f.options.TLS != TLSOptions{}})
}

func (f *Fleet) loginFor(addr string) login {
	if l, listed := f.logins.Load(addr); listed {
		return l.(login)
	}
	return f.login
}

// commands are what a new connection starts with.
func (l login) commands() (commands [][]string) {
	switch {
	case l.user != "":
		commands = append(commands, []string{"AUTH", l.user, l.password})
	case l.password != "":
		commands = append(commands, []string{"AUTH", l.password})
	}
	if l.db != 0 {
		commands = append(commands, []string{"SELECT", strconv.Itoa(l.db)})
	}
	return commands
}
