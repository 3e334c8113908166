package fleet

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/group"
)

// waitingDeletes has the keys of the machines whose deletes were answered OK and are not sent yet, by group.
type waitingDeletes map[*driver][]string

// spareUntainted calls off the waiting deletes whose Nodes lack the autoscaler's taint, since pods may be moving
// back in. It takes what it returned the last time.
func (f *Fleet) spareUntainted(before waitingDeletes) waitingDeletes {
	view, err := f.cluster.view()
	if err != nil {
		return nil
	}
	waiting := make(waitingDeletes)
	for _, d := range f.all() {
		for _, key := range query(d, func(time.Time) []string { return d.core.WaitingDeletes() }) {
			waiting[d] = append(waiting[d], key)
			// The taint comes just before the delete, so the view gets until the next look to show it.
			isNew := !slices.Contains(before[d], key)
			if life, hasNode := view.Life(key); hasNode && !isNew && !life.Latest.IsBeingDeleted() {
				d.step(group.Untainted{Key: key})
			}
		}
	}
	return waiting
}
