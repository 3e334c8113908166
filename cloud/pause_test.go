package cloud_test

import (
	"testing"

	"github.com/scaleshim/scaleshim/cloud"
)

func TestThePauseTag(t *testing.T) {
	for _, c := range []struct {
		key, value, want string
		findings         int
	}{
		{"scaleshim-pause", "all", "all", 0},
		{"scaleshim-pause", "scale-up", "scale-up", 0},
		{"Scaleshim-Pause ", " Scale-Down", "scale-down", 0},
		{"scaleshim-pause", "", "all", 1},
		{"scaleshim-pause", "false", "all", 1},
		{"pause", "all", "", 0},
	} {
		var g cloud.Group
		if g.ReadPause(c.key, c.value); g.Pause.String() != c.want || len(g.Findings) != c.findings {
			t.Errorf("%q=%q pauses %q with %v, want %q with %d findings", c.key, c.value, g.Pause, g.Findings, c.want, c.findings)
		}
	}
}
