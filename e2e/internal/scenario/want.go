package scenario

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
)

// wantNoHarm holds in every scenario.
func (r *run) wantNoHarm() {
	for _, event := range r.events(camodel.LoopAborted, "") {
		if event.At.Before(r.outage.from) || event.At.After(r.outage.until) {
			r.t.Errorf("a loop was aborted: %s", event.Text)
			break
		}
	}
	scaledDown := r.events(camodel.ScaledDown, "")
	for _, group := range []string{First, Second} {
		for i, machine := range r.Cloud.State(group).Machines {
			name, registered := r.nodeName(group, i, machine), r.nodes[machine.ProviderID] != nil
			chosen := slices.ContainsFunc(scaledDown, func(e camodel.Event) bool { return e.Text == name })
			switch {
			case registered && machine.End == sim.ScaledIn:
				r.t.Errorf("%s had registered, and the cloud ended it to meet a lowered size", name)
			case registered && machine.End == sim.Deleted && !chosen:
				r.t.Errorf("%s had registered, and was deleted without being scaled down", name)
			case len(machine.Parks) > 0 && !chosen:
				r.t.Errorf("%s was parked without being scaled down", name)
			case machine.Decrements > 1:
				r.t.Errorf("deleting %s lowered the size %d times", name, machine.Decrements)
			}
		}
	}
}

// wantFallback asserts that First was backed off, and Second then asked by due.
func (r *run) wantFallback(due time.Time) (backoff camodel.Event) {
	r.t.Helper()
	asked := r.awaitAsked(Second)
	backoffs := r.events(camodel.BackedOff, First)
	if len(backoffs) == 0 || backoffs[0].At.After(asked.At) {
		r.t.Fatalf("%s was asked without a backoff of %s", Second, First)
	}
	r.wantInTime(asked, due)
	return backoffs[0]
}

// wantInTime asserts that a group was asked in the first loop after due at the
// latest. Loops are counted rather than seconds, because a busy machine makes them
// fewer and never more.
func (r *run) wantInTime(asked camodel.Event, due time.Time) {
	r.t.Helper()
	events := r.World.Events()
	if loops, limit := loopsSince(events[:slices.Index(events, asked)], due), 1+r.SpareLoops; loops > limit {
		r.t.Errorf("%s was asked %d loops (%v) after it was due, want at most %d", asked.Group, loops, asked.At.Sub(due).Round(time.Second), limit)
	}
}

// wantFallbackAtM asserts a fallback one provision time after a write, and with our
// reason rather than the autoscaler's own timeout.
func (r *run) wantFallbackAtM(written time.Time, code string) {
	r.t.Helper()
	r.failed = written.Add(r.m)
	backoff := r.wantFallback(r.failed.Add(r.facts().notice))
	r.wantReason(backoff, code)
	// The deadline comes a loop and a few seconds early (rule "the deadline").
	if early := r.failed.Sub(backoff.At); early > 5*time.Second+r.Timing.Scan {
		r.t.Errorf("%s was backed off %v before its provision time was up", First, early)
	}
}

// wantTold waits for a Kubernetes event that holds the text.
func (r *run) wantTold(text string) {
	r.t.Helper()
	r.await("an event tells the user "+text, func() bool {
		return slices.ContainsFunc(r.events(camodel.Told, ""), func(e camodel.Event) bool { return strings.Contains(e.Text, text) })
	})
}

// wantAskedOnce asserts that First was asked once for each machine, up to a size.
// That may take two requests, if a slow scheduler spreads the pods over two loops.
func (r *run) wantAskedOnce(size int) {
	r.t.Helper()
	previous := 0
	for _, event := range r.events(camodel.Asked, First) {
		asked, err := strconv.Atoi(event.Text)
		if err != nil || asked <= previous || asked > size {
			r.t.Errorf("%s was asked for a size of %s after %d, want each machine up to %d asked for once", First, event.Text, previous, size)
		}
		previous = asked
	}
}

// wantReason asserts the code with which First was backed off.
func (r *run) wantReason(backoff camodel.Event, code string) {
	r.t.Helper()
	if backoff.Text != code {
		r.t.Errorf("the backoff's reason is %q, want %q", backoff.Text, code)
	}
}

func (r *run) wantNoBackoff() {
	r.t.Helper()
	for _, event := range r.events(camodel.BackedOff, "") {
		r.t.Errorf("%s was backed off: %s", event.Group, event.Text)
	}
}

// wantMachines asserts how many machines ever ran, in both groups together.
func (r *run) wantMachines(want int) {
	r.t.Helper()
	if got := r.machines(func(sim.Machine) bool { return true }); len(got) != want {
		r.t.Errorf("%d machines ran, want %d: %v", len(got), want, got)
	}
}

// wantDeleted asserts exactly which of the machines that ran were ended by us.
func (r *run) wantDeleted(want ...string) {
	r.t.Helper()
	got := r.machines(func(m sim.Machine) bool { return m.End == sim.Deleted || m.End == sim.ScaledIn })
	if !slices.Equal(got, want) {
		r.t.Errorf("the machines deleted are %v, want %v", got, want)
	}
}

// machines names those that match. A VM that failed to start is not a machine.
func (r *run) machines(match func(sim.Machine) bool) (names []string) {
	for _, group := range []string{First, Second} {
		for i, machine := range r.Cloud.State(group).Machines {
			if !machine.Failed && match(machine) {
				names = append(names, r.nodeName(group, i, machine))
			}
		}
	}
	return names
}

// facts are what a scenario has to know about a cloud.
type facts struct {
	// stockOut is the cloud's code for a stock-out, and message part of its text.
	stockOut, message string
	// badKey is its code for a machine that dies while booting.
	badKey string
	// gpuLabel is the label by which the autoscaler knows a GPU Node.
	gpuLabel string
	// notice is how long the shim may take to learn of a failure.
	notice time.Duration
}

func (r *run) facts() facts {
	if r.CloudName == "azure" {
		return facts{stockOut: "ZonalAllocationFailed", message: "too little capacity", badKey: "KeyVaultAccessForbidden",
			gpuLabel: "kubernetes.azure.com/accelerator", notice: 10 * time.Second}
	}
	return facts{stockOut: "InsufficientInstanceCapacity", message: "do not have sufficient", badKey: "InvalidKMSKey",
		gpuLabel: "k8s.amazonaws.com/accelerator", notice: 5 * time.Second}
}
