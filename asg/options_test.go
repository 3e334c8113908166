package asg_test

import (
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func TestBadOptionsAreRefusedByName(t *testing.T) {
	discover := func(spec string) func(*asg.Options) { return func(o *asg.Options) { o.Discovery = []string{spec} } }
	for _, c := range []struct {
		want string
		edit func(*asg.Options)
	}{
		{"no groups to serve", func(o *asg.Options) { o.Discovery = nil }},
		{"MIN:MAX:NAME", func(o *asg.Options) { o.Nodes = []string{"pool"} }},
		{"does not start with asg:tag=", discover("label:a=b")},
		{"does not start with asg:tag=", discover("asg:name=a")},
		{"has no key", discover("asg:tag=")},
		{"has no key", discover("asg:tag=a,")},
		{"has no key", discover("asg:tag==b")},
		{"call budget", func(o *asg.Options) { o.CallsPerSecond = -1 }},
		{"call budget", func(o *asg.Options) { o.CallsPerSecond = math.NaN() }},
		{"AWS_REGION", func(o *asg.Options) { o.SDK.Region = "" }},
		{"--cloud-config", func(o *asg.Options) { o.CloudConfig = filepath.Join(t.TempDir(), "absent") }},
	} {
		options := rig.NewAWS().Options()
		c.edit(&options)
		_, err := asg.New(t.Context(), options)
		wantError(t, err, c.want)
	}
}

func TestServiceOverridesRedirectAndSign(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cloud.conf")
	if err := os.WriteFile(path, []byte(`
[ServiceOverride "1"]
Service = autoscaling
Region = us-east-1
URL = http://scaling.invalid
SigningRegion = private-1
SigningName = proxy
[ServiceOverride "2"]
Service = ec2
Region = us-east-1
URL = http://compute.invalid
[ServiceOverride "3"]
Service = eks
Region = eu-west-1
URL = http://elsewhere.invalid
[ServiceOverride "4"]
Service = s3
Region = us-east-1
URL = http://storage.invalid
`), 0o600); err != nil {
		t.Fatal(err)
	}
	inWorld(t, func(t *testing.T, w *world) {
		setup{machine: linux("m5.large"), edit: managed(awssim.Nodegroup{})}.apply(w)
		var mu sync.Mutex
		signatures := map[string]string{}
		w.restart(func(o *asg.Options) {
			o.CloudConfig, o.Version = path, "1.2.3"
			o.SDK.HTTPClient = &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
				mu.Lock()
				defer mu.Unlock()
				signatures[req.URL.Host] = req.Header.Get("Authorization")
				if !strings.Contains(req.UserAgent(), "scaleshim/1.2.3") {
					t.Errorf("the user agent is %q", req.UserAgent())
				}
				return sim.Transport{Handler: w.Cloud}.RoundTrip(req)
			})}
		})
		if _, _, err := w.template(); err != nil {
			t.Fatal(err)
		}
		for host, scope := range map[string]string{
			"scaling.invalid": "/private-1/proxy/", "compute.invalid": "/us-east-1/ec2/", "aws.invalid": "/us-east-1/eks/",
		} {
			if !strings.Contains(signatures[host], scope) {
				t.Errorf("%s got %q, want a signature for %s", host, signatures[host], scope)
			}
		}
		wantFinding(t, w.troubles(), cloud.Warning, "it is for eu-west-1")
		wantFinding(t, w.troubles(), cloud.Warning, `no service "s3"`)
	})
}
