// Package pemfile loads certificates and keys. It is stricter than the standard
// library, which takes the readable part of a half-written file for the whole.
// Its errors never quote a file's contents.
package pemfile

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"

	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// KeyPair loads a certificate chain and its key. The result's Leaf is set.
func KeyPair(certPath, keyPath string) (tls.Certificate, error) {
	data, chain, err := certificates(certPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := text.ReadFile(keyPath, text.MaxFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(data, key)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s with %s: %w", certPath, keyPath, err)
	}
	pair.Leaf = chain[0]
	return pair, nil
}

// Pool loads a bundle of authorities.
func Pool(path string) (*x509.CertPool, error) {
	_, authorities, err := certificates(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	for _, authority := range authorities {
		pool.AddCert(authority)
	}
	return pool, nil
}

// Certificates loads a chain or a bundle.
func Certificates(path string) ([]*x509.Certificate, error) {
	_, certs, err := certificates(path)
	return certs, err
}

func certificates(path string) (data []byte, certs []*x509.Certificate, err error) {
	if data, err = text.ReadFile(path, text.MaxFile); err != nil {
		return nil, nil, err
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: certificate %d: %w", path, len(certs)+1, err)
		}
		certs = append(certs, cert)
	}
	switch begun := bytes.Count(data, []byte("-----BEGIN CERTIFICATE-----")); {
	case begun == 0:
		return nil, nil, fmt.Errorf("%s holds no PEM certificate", path)
	case begun != len(certs):
		return nil, nil, fmt.Errorf("%s holds a certificate that is cut short or garbled", path)
	}
	return data, certs, nil
}
