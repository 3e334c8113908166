package kubenodes

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/scaleshim/scaleshim/cloud"
)

func TestNoClusterIsGuessed(t *testing.T) {
	kubeconfig, home := serve(t, unreached(t)), t.TempDir()
	check(t, os.Symlink(filepath.Dir(kubeconfig), filepath.Join(home, ".kube")))
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", kubeconfig)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	client, err := New("", "v1")
	check(t, err)
	_, getErr := client.Get(t.Context(), "a")
	for _, err := range []error{getErr, client.Check(t.Context()), client.Delete(t.Context(), parked)} {
		wantError(t, err, cloud.ErrDenied, "no cluster is configured")
	}
}

func TestNewSendsNothingAndSetsNoRateLimit(t *testing.T) {
	if limiter := newClient(t, unreached(t)).api.GetRateLimiter(); limiter != nil {
		t.Errorf("calls are limited to %v a second", limiter.QPS())
	}
}

func TestAMissingTokenIsLookedForAgain(t *testing.T) {
	client, err := New("", "v1")
	check(t, err)
	client.load = func() (*rest.Config, error) { return nil, fs.ErrNotExist }
	wantError(t, client.Check(t.Context()), cloud.ErrDenied, "automountServiceAccountToken")
	client.load = func() (*rest.Config, error) { return readKubeconfig(serve(t, allow("get delete"))) }
	check(t, client.Check(t.Context()))
}

func TestABadKubeconfigIsRefusedAtOnce(t *testing.T) {
	valid := fmt.Sprintf(kubeconfigText, "https://cluster.invalid")
	for _, c := range []struct{ text, want string }{
		{"", "needs a current-context"},
		{"[", "yaml"},
		{valid, "ca.crt"},
		{strings.Replace(valid, "current-context: a", "", 1), "needs a current-context"},
		{strings.Replace(valid, "current-context: a", "current-context: b", 1), "context was not found"},
		{fmt.Sprintf(kubeconfigText, ""), "no server found"},
	} {
		path := write(t, t.TempDir(), "config", c.text)
		_, err := New(path, "v1")
		wantError(t, err, nil, "--kubeconfig="+path)
		wantError(t, err, nil, c.want)
	}
	_, err := New(filepath.Join(t.TempDir(), "absent"), "v1")
	wantError(t, err, nil, "no such file")
}

func TestClientGoLogsNothing(t *testing.T) {
	client := newClient(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Warning", `299 - "a warning"`)
		allow("get delete")(w, r)
	})
	defer klog.CaptureState().Restore()
	var log bytes.Buffer
	klog.LogToStderr(false)
	klog.SetOutput(&log)
	check(t, client.Check(t.Context()))
	if klog.Flush(); log.Len() > 0 {
		t.Errorf("it logged %s", &log)
	}
}
