package server_test

import (
	"crypto/tls"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/scaleshim/scaleshim/internal/plumbing/pemfile"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim/testcert"
)

// admits reports whether a new connection can call, trusting one authority and
// offering the identity, if any, whether or not the server asks for its issuer.
func (h *harness) admits(trusted testcert.Identity, identity *testcert.Identity) bool {
	config := &tls.Config{RootCAs: must(pemfile.Pool(trusted.Cert))(h.t)}
	if identity != nil {
		pair := must(pemfile.KeyPair(identity.Cert, identity.Key))(h.t)
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	conn := h.shim.Dial(grpc.WithTransportCredentials(credentials.NewTLS(config)))
	defer conn.Close()
	_, err := conn.GPULabel(h.t.Context(), &pb.GPULabelRequest{})
	return err == nil
}

func (h *harness) startTLS(authority testcert.Identity) server.TLSFiles {
	own := authority.Issue(h.t)
	files := server.TLSFiles{Cert: own.Cert, Key: own.Key, ClientCA: own.Cert + ".ca"}
	write(h.t, files.ClientCA, read(h.t, authority.Cert))
	h.startWith(h.backend(), server.Options{TLS: files})
	return files
}

func read(t *testing.T, path string) []byte { return must(os.ReadFile(path))(t) }

func write(t *testing.T, path string, text []byte) {
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyACallerWithACertificateOfTheAuthorityIsAdmitted(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		ours := testcert.NewAuthority(t)
		h.startTLS(ours)
		for caller, admitted := range map[string]bool{
			"without TLS":                h.refresh() == nil,
			"without a certificate":      h.admits(ours, nil),
			"with a foreign certificate": h.admits(ours, new(testcert.NewAuthority(t).Issue(t))),
		} {
			if admitted {
				t.Errorf("a caller %s is admitted", caller)
			}
		}
		if !h.admits(ours, new(ours.Issue(t))) {
			t.Error("our own caller is refused")
		}
	})
}

func TestRefusedHandshakesAreLoggedWithoutAFlood(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		ours := testcert.NewAuthority(t)
		h.startTLS(ours)
		foreign := testcert.NewAuthority(t).Issue(t)
		for range 30 {
			h.admits(ours, &foreign)
		}
		synctest.Wait()
		wantText(t, h.log.String(), "unknown authority", "peer=")
		if lines := strings.Count(h.log.String(), "a TLS handshake failed"); lines != 10 {
			t.Errorf("30 refusals at once take %d lines, want 10", lines)
		}
	})
}

func TestRotatedFilesTakeEffect(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		old, next := testcert.NewAuthority(t), testcert.NewAuthority(t)
		files, renewed := h.startTLS(old), next.Issue(t)
		write(t, files.Cert, read(t, renewed.Cert))
		write(t, files.Key, read(t, renewed.Key))
		write(t, files.ClientCA, slices.Concat([]byte("\uFEFF"), read(t, next.Cert)))
		if !h.admits(next, new(next.Issue(t))) || h.admits(next, new(old.Issue(t))) {
			t.Error("the new authority has not replaced the old one")
		}
	})
}

func TestABrokenFileKeepsTheOldOne(t *testing.T) {
	for name, spoil := range map[string]func(*testing.T, server.TLSFiles){
		"empty certificate": func(t *testing.T, f server.TLSFiles) { write(t, f.Cert, nil) },
		"key of another":    func(t *testing.T, f server.TLSFiles) { write(t, f.Key, read(t, testcert.NewAuthority(t).Key)) },
		"key as authority":  func(t *testing.T, f server.TLSFiles) { write(t, f.ClientCA, read(t, f.Key)) },
		"half a bundle": func(t *testing.T, f server.TLSFiles) {
			write(t, f.ClientCA, slices.Concat(read(t, testcert.NewAuthority(t).Cert), read(t, f.ClientCA)[:200]))
		},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, "aws", func(t *testing.T, h *harness) {
				ours := testcert.NewAuthority(t)
				files := h.startTLS(ours)
				spoil(t, files)
				if !h.admits(ours, new(ours.Issue(t))) {
					t.Error("our own caller is refused")
				}
				_, metrics := h.get("/metrics")
				wantText(t, metrics, "scaleshim_tls_files_ok 0")
				secret := strings.Split(string(read(t, files.Key)), "\n")[2]
				if log := h.log.String(); strings.Count(log, "a TLS file is broken") != 1 || strings.Contains(log, secret) {
					t.Errorf("the log is:\n%s", log)
				}
				if _, err := server.New(h.backend(), server.Options{TLS: files}); err == nil {
					t.Error("a server starts with the broken file")
				}
			})
		})
	}
}
