package verify_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/sandbox"
	"github.com/scaleshim/scaleshim/internal/backend/verify"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
	"github.com/scaleshim/scaleshim/vmss"
)

const (
	group   = "play-ground"
	compute = "Microsoft.Compute/virtualMachineScaleSets/"
)

// kinds are the groups that take different ways through a run.
var kinds = []string{"aws", "uniform", "parks", "flexible"}

// world is a simulated cloud with an empty sandbox. Its tests run in virtual time.
type world struct {
	rig.Rig
	t     *testing.T
	aws   *rig.AWS
	azure *rig.Azure
	// tamper changes each request on its way, to make a cloud that breaks an assumption.
	tamper       func(*http.Request)
	confirm      func(context.Context, string) error
	onStep       func(string)
	backend      cloud.Backend
	cannotLaunch bool

	mu     sync.Mutex
	denied []string
}

func newWorld(t *testing.T, kind string, options armsim.Options) *world {
	w := &world{t: t, tamper: func(*http.Request) {}, onStep: func(string) {}, confirm: func(context.Context, string) error { return nil }}
	spec := sim.GroupSpec{Name: group, Max: 5, Undiscovered: true, Labels: map[string]string{"tier": "test"}, Parks: kind == "parks", Launch: sim.Launch{Delay: 20 * time.Second}}
	if kind == "aws" {
		w.aws = rig.NewAWS()
		w.aws.AddGroupWith(spec, func(s *awssim.Settings) { s.Tags[sandbox.Tag], s.PendingFor = "", 15*time.Second })
		w.Rig = w.aws
		return w
	}
	options.Flexible, options.BootTime = kind == "flexible", time.Minute
	w.azure = rig.NewAzureWith(options)
	w.azure.AddGroup(spec)
	w.azure.Configure(group, func(m *armsim.Model) { m.Tags["Scaleshim-Sandbox"] = "Yes" })
	w.Rig = w.azure
	return w
}

func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	w.tamper(request)
	reply, err := sim.Transport{Handler: w.Rig}.RoundTrip(request)
	if err == nil && reply.StatusCode == http.StatusForbidden {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.denied = append(w.denied, request.Method+" "+request.URL.Path)
	}
	return reply, err
}

// rewrite replaces a text in the body of each request.
func (w *world) rewrite(from, to string) {
	w.tamper = func(request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			w.t.Error(err)
		}
		request.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(from), []byte(to))))
	}
}

func (w *world) run(ctx context.Context) (*verify.Report, error) {
	var err error
	client := &http.Client{Transport: w}
	if w.aws != nil {
		options := w.aws.Options()
		options.Nodes, options.Discovery, options.Prices, options.SDK.HTTPClient = []string{"0:2:" + group}, nil, true, client
		w.backend, err = asg.New(w.t.Context(), options)
	} else {
		options := w.azure.Options()
		options.Nodes, options.Discovery, options.Prices, options.HTTPClient = []string{"0:2:" + group}, nil, true, client
		w.backend, err = vmss.New(w.t.Context(), options)
	}
	if err != nil {
		w.t.Fatal(err)
	}
	return verify.Run(ctx, w.backend.(sandbox.Backend), verify.Options{
		Group: group, Timing: verify.TimingOf(w.backend.Traits().Name), Confirm: w.confirm, Progress: w.onStep, CannotLaunch: w.cannotLaunch,
	})
}

// wantEmpty also looks an hour later, and checks the cost that was promised.
func (w *world) wantEmpty(report *verify.Report) {
	w.t.Helper()
	for range 2 {
		state := w.State(group)
		for _, m := range state.Machines {
			if m.End == sim.Alive {
				w.t.Errorf("%s is left", m.ProviderID)
			}
		}
		if state.Desired != 0 || len(state.Machines) > 3 || !report.LeftEmpty {
			w.t.Errorf("the size is %d after %d launches:\n%s", state.Desired, len(state.Machines), report)
		}
		time.Sleep(time.Hour)
	}
}

// results lists all that is not as it should be.
func results(report *verify.Report) string {
	var odd []string
	for _, p := range report.Permissions {
		if p.Result != verify.Allowed {
			odd = append(odd, strings.TrimPrefix(strings.TrimPrefix(p.Action, compute), "autoscaling:")+" "+string(p.Result))
		}
	}
	for _, m := range report.Assumptions {
		if m.Result != verify.Holds {
			odd = append(odd, m.Name+" "+string(m.Result))
		} else if m.Found != "" {
			odd = append(odd, m.Found)
		}
	}
	return strings.Join(odd, ", ")
}
