package history

import (
	"context"
	"flag"
	"path"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/server"
)

// west is the second source. Its clock is off the other way.
const west = "west"

// Each is a history's SickSource.
const (
	firstIsSick = "first"
	westIsSick  = "west"
	bothAreSick = "both"
)

// idOf is the autoscaler's name for a step's group.
func (h history) idOf(group string) string {
	if h.SickSource != "" && group == second {
		return path.Join(west, second)
	}
	return group
}

func (w *world) groups() []string { return []string{first, w.history.idOf(second), spare} }

func (w *world) skewOf(group string) time.Duration {
	if path.Dir(group) == west {
		return -w.skew
	}
	return w.skew
}

// backends are those of a new process.
func (w *world) backends(p *process) (first cloud.Backend, sources []server.Source) {
	first, sources, err := w.cloud.Backends(context.Background())
	if err != nil {
		w.t.Fatalf("making the backends: %v", err)
	}
	for i, source := range sources {
		sources[i].Backend = watched{source.Backend, p, source.Name}
	}
	return watched{first, p, ""}, sources
}

// TestHistoriesWithASecondSource moves the second group to another region or resource group. The
// API's faults hit one source, or both.
func TestHistoriesWithASecondSource(t *testing.T) {
	checks, err := strconv.Atoi(flag.Lookup("rapid.checks").Value.String())
	if err != nil {
		t.Fatal(err)
	}
	var total tally
	for seed := range (checks + 9) / 10 {
		h := rapid.Custom(draw).Example(seed)
		h.SickSource = []string{westIsSick, firstIsSick, bothAreSick}[seed%3]
		// Half of the steps go to each source.
		for i := range h.Steps {
			h.Steps[i].Group = []string{first, second}[(seed+i/2)%2]
		}
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			fixJitter(t)
			synctest.Test(t, func(t *testing.T) { total.add(run(t, h)) })
		})
	}
	t.Logf("%+v", total)
}
