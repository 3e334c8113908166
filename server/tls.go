package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/credentials"

	"github.com/scaleshim/scaleshim/internal/plumbing/pemfile"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// TLSFiles are the paths of PEM files. They may be replaced while the server runs.
type TLSFiles struct {
	// Cert and Key are the server's own.
	Cert, Key string
	// ClientCA holds the authorities whose certificates admit a caller.
	ClientCA string
}

// keyring holds the last good contents of the TLS files. It reads them again at
// each handshake and each scrape, which are rare, so it has nothing to watch.
type keyring struct {
	files          TLSFiles
	log            *slog.Logger
	expiry, intact *prometheus.Desc

	mu      sync.Mutex
	cert    tls.Certificate
	clients *x509.CertPool
	// problem is what was wrong with the files at the last reading, if anything.
	problem string
}

func newKeyring(files TLSFiles, log *slog.Logger) (*keyring, error) {
	k := &keyring{
		files: files, log: log,
		expiry: prometheus.NewDesc("scaleshim_tls_certificate_expiry_timestamp_seconds", "When the certificate in use expires.", nil, nil),
		intact: prometheus.NewDesc("scaleshim_tls_files_ok", "0 while a TLS file is broken and its old contents are in use.", nil, nil),
	}
	return k, k.load()
}

// load takes up the key pair and the authorities apart, so that a broken
// certificate does not keep a withdrawn authority trusted.
func (k *keyring) load() error {
	cert, certErr := pemfile.KeyPair(k.files.Cert, k.files.Key)
	if certErr == nil {
		k.cert = cert
	}
	clients, clientsErr := pemfile.Pool(k.files.ClientCA)
	if clientsErr == nil {
		k.clients = clients
	}
	if err := errors.Join(certErr, clientsErr); err != nil {
		return fmt.Errorf("loading the TLS files: %w", err)
	}
	return nil
}

func (k *keyring) current() (cert tls.Certificate, clients *x509.CertPool, intact bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	problem := ""
	if err := k.load(); err != nil {
		problem = err.Error()
	}
	if problem != "" && problem != k.problem {
		k.log.Warn("a TLS file is broken; its last good contents stay in use", "error", problem)
	}
	k.problem = problem
	return k.cert, k.clients, problem == ""
}

func (k *keyring) credentials() credentials.TransportCredentials {
	return loggedHandshakes{credentials.NewTLS(k.config()), k.log, rate.NewLimiter(rate.Every(refusalEvery), refusalBurst)}
}

// Anyone who reaches the port can cause a refusal, so their lines are rationed.
const (
	refusalEvery = 10 * time.Second
	refusalBurst = 10
)

// loggedHandshakes says why a caller was refused. The caller learns little more
// than that it was.
type loggedHandshakes struct {
	credentials.TransportCredentials
	log   *slog.Logger
	lines *rate.Limiter
}

func (h loggedHandshakes) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := h.TransportCredentials.ServerHandshake(raw)
	// A TCP probe connects and hangs up.
	if err != nil && !errors.Is(err, io.EOF) && h.lines.Allow() {
		h.log.Warn("a TLS handshake failed", "peer", raw.RemoteAddr().String(), "error", text.Clip(err.Error(), maxErrorText))
	}
	return conn, info, err
}

func (k *keyring) config() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			cert, clients, _ := k.current()
			return &tls.Config{
				MinVersion:   tls.VersionTLS12,
				Certificates: []tls.Certificate{cert},
				ClientAuth:   tls.RequireAndVerifyClientCert,
				ClientCAs:    clients,
				// Every new connection is judged by today's authorities.
				SessionTicketsDisabled: true,
			}, nil
		},
	}
}

func (k *keyring) Describe(ch chan<- *prometheus.Desc) {
	ch <- k.expiry
	ch <- k.intact
}

func (k *keyring) Collect(ch chan<- prometheus.Metric) {
	cert, _, intact := k.current()
	ok := 0.0
	if intact {
		ok = 1
	}
	ch <- prometheus.MustNewConstMetric(k.intact, prometheus.GaugeValue, ok)
	ch <- prometheus.MustNewConstMetric(k.expiry, prometheus.GaugeValue, float64(cert.Leaf.NotAfter.Unix()))
}
