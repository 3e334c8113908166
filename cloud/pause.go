package cloud

import (
	"fmt"
	"strings"
)

// PauseTag is the tag with which a group's owner stops scaleshim from changing it.
const PauseTag = "scaleshim-pause"

// Pause says in which directions a group must not be scaled.
type Pause struct{ ScaleUp, ScaleDown bool }

// String is the tag's value, or empty if nothing is paused.
func (p Pause) String() string {
	switch {
	case p.ScaleUp && p.ScaleDown:
		return "all"
	case p.ScaleUp:
		return "scale-up"
	case p.ScaleDown:
		return "scale-down"
	}
	return ""
}

// ReadPause takes any of the group's tags, and sets Pause if it is PauseTag. A value that it does
// not know pauses all, since whoever set it wanted something stopped.
func (g *Group) ReadPause(key, value string) {
	if !strings.EqualFold(strings.TrimSpace(key), PauseTag) {
		return
	}
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "scale-up":
		g.Pause.ScaleUp = true
	case "scale-down":
		g.Pause.ScaleDown = true
	default:
		g.Findings = append(g.Findings, Finding{
			Severity: Warning,
			Problem:  fmt.Sprintf("the tag %s has the unknown value %.60q, so all scaling is paused", PauseTag, value),
			Remedy:   "set it to all, scale-up or scale-down; to resume, remove the tag",
		})
		fallthrough
	case "all":
		g.Pause = Pause{ScaleUp: true, ScaleDown: true}
	}
}
