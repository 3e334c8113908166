package notes

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/custody"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// Run keeps the store and the Books in step until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	for k.config.Store != nil && ctx.Err() == nil {
		notBefore, due := k.Sync(ctx)
		_ = wait.Sleep(ctx, time.Until(notBefore))
		_ = wait.SleepOr(ctx, time.Until(due), k.wake)
	}
}

// schedule belongs to the one goroutine that calls the store.
type schedule struct {
	readDue  time.Time
	failures int
}

// Sync is one round of Run. It reads the store if that is due, and writes it if it should change.
// The next round is at due, or as soon after notBefore as anything changes.
func (k *Keeper) Sync(ctx context.Context) (notBefore, due time.Time) {
	s := &k.schedule
	var err error
	if now := k.now(); !now.Before(s.readDue) {
		s.readDue = now.Add(custody.ReadEvery)
		err = k.read(ctx)
	}
	written := 0
	if err == nil {
		written, err = k.write(ctx)
	}
	if err != nil {
		s.failures++
		s.readDue = k.now().Add(pauseAfter(err, s.failures)) // The write may have landed, or lost to another.
		return s.readDue, s.readDue
	}
	s.failures = 0
	// Each write is of the whole document, so a full one is sent once a second at most.
	return k.now().Add(timers.Moment * time.Duration(written) / capacity), s.readDue
}

func pauseAfter(err error, failures int) time.Duration {
	switch {
	case errors.Is(err, cloud.ErrConflict) && failures == 1:
		return 0
	case isRefusal(err):
		return timers.Backoff(failures, timers.Moment, timers.Loop)
	}
	return timers.Backoff(failures, timers.Retry, custody.ReadEvery)
}

// Flush saves what is left after Run has returned, so that a successor does not do it again.
func (k *Keeper) Flush(ctx context.Context) {
	if k.config.Store == nil {
		return
	}
	// The end of Run may have cut off the reply to a write.
	if _, err := k.write(ctx); errors.Is(err, cloud.ErrConflict) && k.read(ctx) == nil {
		_, _ = k.write(ctx) // Nothing more can be done about it.
	}
}

func (k *Keeper) read(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, timers.Call)
	defer cancel()
	began := k.now()
	document, err := k.config.Store.Get(limited)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil {
		err = checkVersion(document)
	}
	k.endCall(func() (hasNews bool) {
		k.health.readErr = err
		return err == nil && k.takeReading(began, document)
	})
	return err
}

// takeReading reports whether the Books have anything to learn from it. It needs k.mu.
func (k *Keeper) takeReading(began time.Time, document cloud.Document) (hasNews bool) {
	previous := k.shelf
	hasNews = document.Version != previous.Version || !k.custody.IsKnown()
	if hasNews {
		k.shelf = previous.next(document)
	}
	lost := k.custody.Observe(began, k.now(), k.shelf.owner())
	if !hasNews {
		return false
	}
	isAnothers := k.custody.Superseded()
	k.filesAreStale = k.filesAreStale || isAnothers
	for _, b := range k.books {
		wasMended := len(k.shelf.freeKeys(b.names)) > len(previous.freeKeys(b.names)) && k.shelf.notes[b.names.notes[0]].Version != 0
		if isAnothers || wasMended {
			b.standing = untouched
			b.tenure++
		}
		// Flags that were set while the store refused us are in no note but our own, and have to be kept.
		hasUnsavedFlags := k.actedAlone && custody.AddsFlags(b.own.Note, previous.note(b.names).Note)
		if lost && !hasUnsavedFlags {
			b.lost = true
			b.unsharedAtLoss = b.unshared(previous.note(b.names).Note)
		}
	}
	return true
}

// write saves the store if it should change, and returns how many bytes that took.
func (k *Keeper) write(ctx context.Context) (size int, err error) {
	document, wanted := k.plan(k.now())
	if !wanted {
		return 0, nil
	}
	limited, cancel := context.WithTimeout(ctx, timers.Call)
	defer cancel()
	began := k.now()
	document.Version, err = k.config.Store.Put(limited, document)
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	k.endCall(func() (hasNews bool) {
		if !errors.Is(err, cloud.ErrConflict) {
			k.health.writeErr = err
		}
		if err != nil {
			return false
		}
		tookOver := !k.custody.Owns() && document.Data[ownerKey] == k.name
		k.shelf = k.shelf.next(document)
		k.custody.Observe(began, k.now(), k.shelf.owner())
		k.actedAlone = k.actedAlone && tookOver // Our own notes follow in the next write.
		return tookOver
	})
	return sizeOf(document.Data), err
}

// plan returns the document to write, if there is one.
func (k *Keeper) plan(now time.Time) (document cloud.Document, wanted bool) {
	k.mu.Lock()
	hadRoom := k.health.hasRoom()
	document, wanted = k.planLocked(now)
	changed := hadRoom != k.health.hasRoom()
	k.mu.Unlock()
	if changed {
		k.config.Changed()
	}
	return document, wanted
}

func (k *Keeper) planLocked(now time.Time) (document cloud.Document, wanted bool) {
	hasWork := false
	for _, b := range k.books {
		hasWork = hasWork || custody.HasWork(b.own.Note)
		if b.learned.unsaved && k.shelf.Data[b.names.learned] == encodeLearned(b.group, b.learned.content) {
			b.learned.unsaved = false
		}
	}
	mayWrite, owner := k.custody.MayWrite(now, hasWork), k.name
	if k.config.ReadOnly {
		mayWrite, owner = k.custody.IsKnown(), ""
	}
	if !mayWrite || k.health.readErr != nil {
		return cloud.Document{}, false
	}
	p := k.pack(now)
	k.health.crowdedOut = p.crowdedOut
	k.health.dropped = p.dropped
	// With no owner and no note there is nothing to take over, so an idle sidecar writes nothing.
	hasNote := slices.ContainsFunc(k.shelf.records(), func(r record) bool { return !r.Note.IsEmpty() })
	takesOver := !k.config.ReadOnly && !k.custody.Owns() && (k.custody.Superseded() || hasNote)
	if !takesOver && !k.changesMoreThanLapsed(p.data) {
		if !isRefusal(k.health.writeErr) {
			k.health.writeErr = nil // What could not be written is no longer wanted.
		}
		return cloud.Document{}, false
	}
	p.sign(owner)
	for _, b := range k.books {
		b.offered = b.own.Note.Removing
	}
	return cloud.Document{Version: k.shelf.Version, Data: p.data}, true
}

// changesMoreThanLapsed is false if all that a write would do is to tidy up. It needs k.mu.
func (k *Keeper) changesMoreThanLapsed(data map[string]string) bool {
	if maps.Equal(data, k.shelf.Data) {
		return false
	}
	for _, b := range k.books {
		keys := []string{b.names.notes[0], b.names.notes[1], b.names.learned}
		if slices.ContainsFunc(keys, func(key string) bool { return data[key] != k.shelf.Data[key] }) {
			return true
		}
	}
	return false
}

// endCall takes in the outcome of a call under the lock, and tells those who wait for it.
func (k *Keeper) endCall(takeIn func() (hasNews bool)) {
	k.mu.Lock()
	before := k.health.state()
	hasNews := takeIn()
	k.health.tried = true
	k.actedAlone = k.actedAlone || k.health.refusal() != nil
	hasNews = hasNews || before != k.health.state()
	if hasNews && !k.config.ReadOnly {
		for _, b := range k.books {
			b.hasNews = true
		}
	}
	close(k.called)
	k.called = make(chan struct{})
	k.mu.Unlock()
	if hasNews {
		k.config.Changed()
	}
}
