package redistest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// CertName is a name that server certificates carry besides localhost and 127.0.0.1.
const CertName = "redis.test"

// Certs holds the paths of PEM files, all from one new authority.
type Certs struct {
	CA                    string
	ServerCert, ServerKey string
	ClientCert, ClientKey string
}

// NewCerts makes an authority, and a server's and a client's certificate.
func NewCerts(t T) Certs {
	t.Helper()
	dir := tempDir(t)
	write := func(name, kind string, der []byte) string {
		path := filepath.Join(dir, name)
		must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	authority := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	var authorityKey *ecdsa.PrivateKey
	issue := func(name string, cert *x509.Certificate) (certPath, keyPath string) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		must(t, err)
		if cert == authority {
			authorityKey = key
		}
		cert.Subject = pkix.Name{CommonName: name}
		cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
		certDER, err := x509.CreateCertificate(rand.Reader, cert, authority, key.Public(), authorityKey)
		must(t, err)
		keyDER, err := x509.MarshalPKCS8PrivateKey(key)
		must(t, err)
		return write(name+".crt", "CERTIFICATE", certDER), write(name+".key", "PRIVATE KEY", keyDER)
	}
	var c Certs
	c.CA, _ = issue("ca", authority)
	c.ServerCert, c.ServerKey = issue("server", &x509.Certificate{
		DNSNames: []string{"localhost", CertName}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	})
	c.ClientCert, c.ClientKey = issue("client", &x509.Certificate{})
	return c
}

// Config makes a server listen with TLS at its TLSAddr too, followed by more
// config. Add "tls-auth-clients yes" for mutual TLS, and for a Cluster
// "tls-cluster yes" and "tls-replication yes".
func (c Certs) Config(more ...string) []string {
	return append([]string{
		"tls-cert-file " + c.ServerCert, "tls-key-file " + c.ServerKey, "tls-ca-cert-file " + c.CA, "tls-auth-clients no",
	}, more...)
}
