package group

import (
	"errors"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/placeholder"
)

// lead is the right to lower the size that a request gives, for as long as a loop may take. Once an
// autoscaler has gone, another may be counting on the capacity, through another shim.
type lead struct {
	caller placeholder.Caller
	until  time.Time
	// waits says that a request has written capacity off, and nobody has been told that it has to wait.
	waits bool
}

func (g *Group) isLeading(env Env) bool { return env.Leading || env.Now.Before(g.lead.until) }

// mayLower is false in a process that is stopping, which would only begin a hold that it may not finish.
func (g *Group) mayLower(env Env) bool {
	return g.isLeading(env) && !env.Stopping && !g.last.Pause.ScaleDown
}

// mayCleanUp reports whether this process may delete Nodes and retire parked machines unasked.
func (g *Group) mayCleanUp(env Env) bool {
	if !env.Leading || env.Stopping || !g.lot.InUse() {
		return false
	}
	return !g.view.Suspect(env.Now) && !errors.Is(g.readErr, cloud.ErrDeselected)
}

// reportDeferredLowering says once that written-off capacity stays in the size for now.
func (g *Group) reportDeferredLowering(env Env) {
	if g.lead.waits && !g.isLeading(env) && g.capacity.Status().Lowerable {
		g.lead.waits = false
		g.emit(news.Event{Kind: news.LoweringDeferred})
	}
}

// Inherit gives the group the note of the process that was in charge before. It adds to what the
// group has, and is in the group's own note until it is done.
type Inherit struct{ Note supply.Note }

func (i Inherit) apply(g *Group, _ Env) {
	g.capacity.Inherit(i.Note)
	g.effects.Poll = g.effects.Poll || !i.Note.IsEmpty()
}

// Disown says that another process has taken this one's note, and will finish what is in it.
type Disown struct {
	// Unshared are the keys of the machines whose promised deletes never reached the note that it took.
	Unshared []string
}

func (d Disown) apply(g *Group, env Env) {
	g.capacity.Disown()
	// If both sent a delete, the size could fall twice.
	givenUp := g.WaitingDeletes()
	// Nobody else would send the unshared ones. But if another autoscaler leads, it may have put their Nodes back to work.
	if env.Leading {
		givenUp = slices.DeleteFunc(givenUp, func(key string) bool { return slices.Contains(d.Unshared, key) })
	}
	g.spare(givenUp...)
}
