package failing_test

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/failing"
	"github.com/scaleshim/scaleshim/internal/core/news"
)

func minute(n int) time.Time { return time.Date(2030, 1, 1, 12, n, 0, 0, time.UTC) }

type step func(*failing.Tracker)

func fails(n int, code string) step {
	return func(t *failing.Tracker) {
		t.Follow(minute(n), news.Event{Kind: news.CapacityFailed, Failure: &cloud.Failure{Code: code}})
	}
}

func reads(machines ...cloud.Machine) step {
	return func(t *failing.Tracker) { t.Observe(minute(0), cloud.Group{Machines: machines}) }
}

func inherits(n int) step {
	run := failing.Run{Since: minute(n - 10), Last: minute(n), Count: 4}
	return func(t *failing.Tracker) {
		t.Inherit(failing.Summary{Failure: &cloud.Failure{ID: "theirs"}, At: minute(n), Run: run})
	}
}

func TestOnlyALaunchAfterTheLastFailureEndsARun(t *testing.T) {
	const soldOut = "SoldOut"
	undated, from := cloud.Machine{}, func(n int) cloud.Machine { return cloud.Machine{Launched: minute(n)} }
	for name, c := range map[string]struct {
		steps []step
		want  int
	}{
		"two failures":                     {[]step{fails(1, soldOut), fails(5, soldOut)}, 2},
		"a partial fill":                   {[]step{fails(1, soldOut), fails(5, soldOut), reads(from(3))}, 2},
		"a later launch":                   {[]step{fails(1, soldOut), reads(from(3))}, 0},
		"one that will not join either":    {[]step{fails(1, cloud.RegistrationTimeout), reads(from(3))}, 1},
		"the same undated machine":         {[]step{reads(undated), fails(1, soldOut), reads(undated)}, 1},
		"one more undated machine":         {[]step{reads(undated), fails(1, soldOut), reads(undated, undated)}, 0},
		"three hours":                      {[]step{fails(-200, soldOut)}, 0},
		"inherited before the first read":  {[]step{inherits(1), reads(undated), reads(undated)}, 4},
		"inherited, and seen here too":     {[]step{fails(1, soldOut), inherits(1)}, 4},
		"inherited after a launch here":    {[]step{reads(from(3)), inherits(2)}, 0},
		"inherited, and then a new launch": {[]step{inherits(1), reads(from(3))}, 0},
	} {
		var tracker failing.Tracker
		for _, step := range c.steps {
			step(&tracker)
		}
		if got := tracker.Summary(minute(10)); got.Run.Count != c.want || got.Failure == nil {
			t.Errorf("%s: got %+v, want a run of %d", name, got, c.want)
		}
	}
}
