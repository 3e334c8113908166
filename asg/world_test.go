package asg_test

import (
	"maps"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// The operations that tests count or deny.
const (
	describeGroups     = "DescribeAutoScalingGroups"
	describeActivities = "DescribeScalingActivities"
	setDesired         = "SetDesiredCapacity"
	terminate          = "TerminateInstanceInAutoScalingGroup"
	describeTemplates  = "DescribeLaunchTemplateVersions"
	describeTypes      = "DescribeInstanceTypes"
	describeImages     = "DescribeImages"
	matchTypes         = "GetInstanceTypesFromInstanceRequirements"
	describeNodegroup  = "DescribeNodegroup"
)

// pool is the name of the group in tests that have one.
const pool = "pool"

// world is a simulated region, and a backend that reaches it through the real SDK.
type world struct {
	*rig.AWS
	t       *testing.T
	backend cloud.Backend
}

// inWorld runs a test in virtual time.
func inWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{AWS: rig.NewAWS(), t: t}
		w.restart(func(*asg.Options) {})
		test(t, w)
	})
}

// restart replaces the backend with a new one.
func (w *world) restart(edit func(*asg.Options)) {
	w.t.Helper()
	options := w.Options()
	edit(&options)
	backend, err := asg.New(w.t.Context(), options)
	if err != nil {
		w.t.Fatal(err)
	}
	w.backend = backend
}

// intercept restarts the backend behind a handler that sees each request first,
// and reports whether it has answered.
func (w *world) intercept(handle func(action string, reply http.ResponseWriter, req *http.Request) (answered bool)) {
	w.restart(func(o *asg.Options) {
		o.SDK.HTTPClient = &http.Client{Transport: sim.Transport{Handler: http.HandlerFunc(func(reply http.ResponseWriter, req *http.Request) {
			if !handle(req.FormValue("Action"), reply, req) {
				w.ServeHTTP(reply, req)
			}
		})}}
	})
}

// reject writes an error in Auto Scaling's envelope.
func reject(reply http.ResponseWriter, status int, code, message string) bool {
	reply.WriteHeader(status)
	_, _ = reply.Write([]byte("<ErrorResponse><Error><Code>" + code + "</Code><Message>" + message + "</Message></Error></ErrorResponse>"))
	return true
}

func (w *world) list() map[string]cloud.Reading {
	w.t.Helper()
	readings, err := w.backend.List(w.t.Context())
	if err != nil {
		w.t.Fatal(err)
	}
	byID := map[string]cloud.Reading{}
	for _, reading := range readings {
		byID[reading.Group.ID] = reading
	}
	if len(byID) != len(readings) {
		w.t.Fatalf("%d readings are of %d groups", len(readings), len(byID))
	}
	return byID
}

func (w *world) read(purpose cloud.Purpose) cloud.Group {
	w.t.Helper()
	reading := w.backend.Read(w.t.Context(), purpose, []string{pool})[0]
	if reading.Err != nil {
		w.t.Fatal(reading.Err)
	}
	return reading.Group
}

func (w *world) resize(size int) {
	w.t.Helper()
	if err := w.backend.Resize(w.t.Context(), w.read(cloud.Check), size); err != nil {
		w.t.Fatal(err)
	}
}

// callsDuring counts the requests that arrive while f runs.
func (w *world) callsDuring(f func()) map[string]int {
	before := w.Calls()
	f()
	calls := w.Calls()
	for operation, n := range before {
		calls[operation] -= n
	}
	maps.DeleteFunc(calls, func(_ string, n int) bool { return n == 0 })
	return calls
}

func weighted(weights ...int) func(*awssim.Settings) {
	return func(s *awssim.Settings) {
		for _, weight := range weights {
			s.Overrides = append(s.Overrides, awssim.Override{InstanceType: "m5.large", Weight: weight})
		}
	}
}

// wantFinding checks that some finding has the severity and mentions the text, and
// that every one above Info has a remedy.
func wantFinding(t *testing.T, findings []cloud.Finding, severity cloud.Severity, text string) {
	t.Helper()
	found := false
	for _, f := range findings {
		found = found || f.Severity == severity && strings.Contains(f.Problem+" "+f.Remedy, text)
		if f.Severity != cloud.Info && f.Remedy == "" {
			t.Errorf("no remedy for %q", f.Problem)
		}
	}
	if !found {
		t.Errorf("no finding of severity %d mentions %q in %+v", severity, text, findings)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one that mentions %q", err, text)
	}
}
