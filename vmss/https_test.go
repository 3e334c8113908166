package vmss_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

func TestOverRealHTTPS(t *testing.T) {
	w := newWorld(t, armsim.Options{})
	endpoint, err := w.Listen(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(endpoint.Close)
	for _, pair := range endpoint.Env {
		name, value, _ := strings.Cut(pair, "=")
		w.setenv(name, value)
	}
	certificate, err := os.ReadFile(w.options.Getenv("SSL_CERT_FILE"))
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableKeepAlives: true}
	w.options.HTTPClient = &http.Client{Transport: transport}
	w.options.CloudConfig = strings.TrimPrefix(endpoint.Args[1], "--cloud-config=")

	w.start(poolOf(2, sim.Launch{}))
	read := w.grow(1)
	w.SetFaults(sim.Faults{LostReplies: 1})
	wantError(t, w.remove(read, read.Machines[0])[0].Err, cloud.ErrAmbiguous)
	w.wantEnds(sim.Deleted, sim.Alive, sim.Alive)
	equal(t, "delete requests", w.Calls()["DeleteInstances"], 1)

	read = w.read(cloud.Grow)
	endpoint.Close()
	err = w.backend.Resize(t.Context(), read, 3)
	wantError(t, err, nil, "dial")
	equal(t, "a write that found no server is ambiguous", errors.Is(err, cloud.ErrAmbiguous), false)
}
