// Package testcert issues throwaway certificates for tests of mutual TLS.
package testcert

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
	"testing"
	"time"
)

// Identity is a certificate and its key, with the paths of their PEM files.
type Identity struct {
	Cert, Key string

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewAuthority returns a self-signed authority.
func NewAuthority(t testing.TB) Identity {
	t.Helper()
	return Identity{}.sign(t, &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
}

// Issue returns an identity that is good for a client, and for a server on loopback.
func (authority Identity) Issue(t testing.TB) Identity {
	t.Helper()
	return authority.sign(t, &x509.Certificate{
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

func (authority Identity) sign(t testing.TB, cert *x509.Certificate) Identity {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	cert.Subject = pkix.Name{CommonName: rand.Text()}
	cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if authority.cert == nil {
		authority.cert, authority.key = cert, key
	}
	certDER, err := x509.CreateCertificate(rand.Reader, cert, authority.cert, key.Public(), authority.key)
	check(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)

	dir := t.TempDir()
	id := Identity{Cert: filepath.Join(dir, "tls.crt"), Key: filepath.Join(dir, "tls.key"), cert: cert, key: key}
	check(os.WriteFile(id.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600))
	check(os.WriteFile(id.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	return id
}
