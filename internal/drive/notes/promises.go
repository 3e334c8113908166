package notes

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/custody"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// promises are the deletes that another sidecar owes. A new autoscaler lifts the taint of each Node
// that maps to a group, and does so before its sidecar takes the notes over. So the Nodes of those
// machines have to map to none, and a machine whose Node has mapped to one must be spared.
type promises struct {
	going []supply.Identity
	// shown has when each Node last mapped to the group, while the notes may have been another's.
	shown map[string]time.Time
}

// unshared returns the keys of the deletes that the group has promised, and that no other sidecar can
// have read. saved is its note as the store was last known to have it. It needs the Keeper's lock.
func (b *Book) unshared(saved supply.Note) (keys []string) {
	shared := make(map[string]bool)
	for _, id := range slices.Concat(b.offered, saved.Removing) {
		shared[id.Key] = true
	}
	for _, id := range b.own.Note.Removing {
		if !shared[id.Key] {
			keys = append(keys, id.Key)
		}
	}
	return keys
}

// IsGoing reports whether another sidecar has promised to delete or park the machine of a Node.
func (b *Book) IsGoing(providerID string) bool {
	k := b.keeper
	if k.config.Store == nil {
		return false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.ContainsFunc(b.promises.going, func(id supply.Identity) bool { return id.Key == supply.Key(providerID) })
}

// NoteShown says that a caller has been told that a real Node is the group's.
func (b *Book) NoteShown(providerID string) {
	k := b.keeper
	if k.config.Store == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.sharesNotes() || k.custody.SurelyOwns(k.now()) {
		return
	}
	if b.promises.shown == nil {
		b.promises.shown = make(map[string]time.Time)
	}
	b.promises.shown[supply.Key(providerID)] = k.now()
}

// keepable returns the note without the promises whose Nodes may have been put back to work.
func (p promises) keepable(now time.Time, stored record) supply.Note {
	since := stored.Promised.Add(-timers.Loop) // That was another machine's clock.
	return custody.Spare(stored.note(now), func(key string) bool {
		at, wasShown := p.shown[key]
		return wasShown && at.After(since)
	})
}
