package fleet

import (
	"context"
	"strings"
	"testing"
	"time"

	"shardload/internal/redistest"
)

func TestCompatTLS(t *testing.T) {
	t.Parallel()
	certs := redistest.NewCerts(t)
	server := redistest.Start(t, certs.Config()...)
	addr := server.TLSAddr
	write(t, open(t, Options{Redis: "rediss://" + addr, TLS: TLSOptions{CA: certs.CA}}))
	write(t, open(t, Options{Redis: addr, TLS: TLSOptions{CA: certs.CA, ServerName: redistest.CertName}}))

	untrusted := addr + " has a TLS certificate that cannot be trusted: x509: ..."
	wantOpenError(t, Options{Redis: "rediss://" + addr}, permanent, untrusted+" (--tls-ca names the authority to trust)")
	wantOpenError(t, Options{Redis: addr, TLS: TLSOptions{CA: certs.CA, ServerName: "other.test"}}, permanent,
		untrusted+" (--tls-server-name gives the name to expect)")
	wantOpenError(t, Options{Redis: addr}, passing, addr+" closed the connection without an answer (if it uses TLS, write rediss://)")

	// A plain port answers the handshake with an error, or waits for the rest of a line.
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := Open(ctx, Options{Redis: "rediss://" + server.Addr})
	if err == nil || !strings.HasSuffix(err.Error(), "(if it does not use TLS, write redis:// and leave out the --tls flags)") {
		t.Errorf("TLS to a plain port: %v", err)
	}
}

func TestCompatMutualTLSCluster(t *testing.T) {
	t.Parallel()
	certs := redistest.NewCerts(t)
	c := redistest.StartCluster(t, 2, 0, certs.Config("tls-auth-clients yes", "tls-cluster yes", "tls-replication yes")...)
	addr := c.Masters[0].TLSAddr
	f := open(t, Options{Redis: addr, TLS: TLSOptions{CA: certs.CA, Cert: certs.ClientCert, Key: certs.ClientKey}})
	equal(t, masters(f.Layout()), []string{addr, c.Masters[1].TLSAddr})
	write(t, f)
	equal(t, masters(open(t, Options{Redis: c.Addr}).Layout()), redistest.Addrs(c.Masters))
	for range 20 { // the server's verdict races with our first write
		wantOpenError(t, Options{Redis: addr, TLS: TLSOptions{CA: certs.CA}}, permanent,
			addr+" refused the TLS session: remote error: tls: ... (--tls-cert and --tls-key give a client certificate)")
	}
}
