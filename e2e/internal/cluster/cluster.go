// Package cluster runs the real programs of an end-to-end test on loopback: a
// Kubernetes control plane, scaleshim and Cluster Autoscaler. There is no
// kubelet and no controller manager; tests create and delete Nodes themselves.
package cluster

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Cluster is etcd, an API server with RBAC on, and a scheduler. Its methods take
// the test to fail, since subtests may share a cluster.
type Cluster struct {
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string

	url, token, certPath string
	client               *http.Client
}

// Start returns a cluster that lasts until the test ends and holds one tainted
// Node, since the autoscaler does nothing in an empty one. If a program is
// missing it skips the test, or fails it if E2E_REQUIRE is set.
func Start(t testing.TB) *Cluster {
	t.Helper()
	skipIfMissing(t, missingControlPlane())
	dir := t.TempDir()
	etcdURL, peerURL, address := "http://"+freeAddress(t), "http://"+freeAddress(t), freeAddress(t)
	c := &Cluster{url: "https://" + address, token: rand.Text(), certPath: filepath.Join(dir, "apiserver.crt")}

	start(t, "etcd", nil, "--data-dir="+filepath.Join(dir, "etcd"), "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL)

	host, port, _ := net.SplitHostPort(address)
	key := writeFile(t, "accounts.key", signingKey(t))
	server := start(t, "kube-apiserver", nil, "--etcd-servers="+etcdURL, "--cert-dir="+dir,
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
		"--authorization-mode=RBAC", "--token-auth-file="+writeFile(t, "tokens.csv", c.token+",admin,admin,system:masters\n"),
		"--service-account-issuer="+c.url, "--service-account-key-file="+key, "--service-account-signing-key-file="+key,
		// Both plugins count on controllers that do not run here.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		"--enable-priority-and-fairness=false")
	server.Await(t, c.connect)
	t.Cleanup(c.client.CloseIdleConnections)

	c.Kubeconfig = c.kubeconfig(t, c.token)
	start(t, "kube-scheduler", nil, "--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0")
	c.addControlPlaneNode(t)
	return c
}

// connect succeeds once the server has written its certificate and is ready.
func (c *Cluster) connect() error {
	cert, err := os.ReadFile(c.certPath)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	c.client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"} {
		if err := c.Do(http.MethodGet, path, nil, nil); err != nil {
			c.client.CloseIdleConnections()
			return err
		}
	}
	return nil
}

// Do makes one request as the administrator. It sends in and fills out, either
// of which may be nil. Any status but a success is an error.
func (c *Cluster) Do(method, path string, in, out runtime.Object) error {
	var body []byte
	if in != nil {
		var err error
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	reply, err := c.send(method, path, "application/json", body)
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(reply, out)
}

func (c *Cluster) send(method, path, contentType string, body []byte) ([]byte, error) {
	req, err := http.NewRequest(method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Content-Type", contentType)
	resp, err := c.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, reply)
	}
	return reply, err
}

// AccountKubeconfig returns the path of a kubeconfig that acts as an existing
// service account.
func (c *Cluster) AccountKubeconfig(t testing.TB, namespace, name string) string {
	t.Helper()
	var issued authenticationv1.TokenRequest
	path := fmt.Sprintf("/api/v1/namespaces/%s/serviceaccounts/%s/token", namespace, name)
	check(t, c.Do(http.MethodPost, path, &authenticationv1.TokenRequest{}, &issued))
	return c.kubeconfig(t, issued.Status.Token)
}

func (c *Cluster) kubeconfig(t testing.TB, token string) string {
	t.Helper()
	return writeFile(t, "kubeconfig", fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
`, c.url, c.certPath, token))
}

func signingKey(t testing.TB) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	check(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}

func missingControlPlane() (missing []string) {
	for _, program := range []string{"etcd", "kube-apiserver", "kube-scheduler"} {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program+" on PATH")
		}
	}
	return missing
}

// skipIfMissing fails instead if E2E_REQUIRE is set, so that a job which means to
// run these tests cannot pass by skipping them.
func skipIfMissing(t testing.TB, missing []string) {
	t.Helper()
	if len(missing) == 0 {
		return
	}
	stop := t.Skipf
	if os.Getenv("E2E_REQUIRE") != "" {
		stop = t.Fatalf
	}
	stop("missing: %s (see docs/compatibility.md)", strings.Join(missing, "; "))
}
