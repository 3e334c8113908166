package kubenodes

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/cloud"
)

// The authority's path is relative to the file.
const kubeconfigText = `current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: %q, certificate-authority: ca.crt}}]
users: [{name: a, user: {token: secret}}]
`

// serve returns the path of a kubeconfig for a server of the test's own.
func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	dir := t.TempDir()
	write(t, dir, "ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return write(t, dir, "config", fmt.Sprintf(kubeconfigText, server.URL))
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.MkdirAll(dir, 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func newClient(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	client, err := New(serve(t, handler), "v1")
	check(t, err)
	return client
}

func reply(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if strings.HasPrefix(body, "{") {
			w.Header().Set("Content-Type", "application/json")
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func failure(code int, reason, details string) http.HandlerFunc {
	return reply(code, fmt.Sprintf(
		`{"kind":"Status","apiVersion":"v1","status":"Failure","message":"its own words","code":%d,"reason":%q,"details":{%s}}`, code, reason, details))
}

func unreached(t *testing.T) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s %s was sent", r.Method, r.URL) }
}

// wantError wants the text, and no error of cloud but kind, which may be nil.
func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
	for _, other := range []error{cloud.ErrNotFound, cloud.ErrDenied, cloud.ErrConflict, cloud.ErrThrottled} {
		if errors.Is(err, other) != errors.Is(kind, other) {
			t.Errorf("got %v, want it to wrap %v and nothing else", err, kind)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
