package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/lookup"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

var errNoAnswer = errors.New("its listing has not ended")

// Ready is closed once there is something to serve.
func (f *Fleet) Ready() <-chan struct{} { return f.ready }

// announceReady closes ready once a source has been listed. An autoscaler that lacks its preferred
// group, or a template for it, picks another, and it lifts the taints of Nodes that the notes have
// yet to speak for. So the rest get a moment to catch up.
func (f *Fleet) announceReady(ctx context.Context) {
	select {
	case <-f.firstListed:
	case <-ctx.Done():
		return
	}
	isListing := func(s *source) bool { return !s.listed.Load() && s.listError() == nil }
	isUntried := func(o *lookup.Offer) bool { return !o.Tried() }
	await(ctx, f.startedAt.Add(timers.Jitter), func() bool {
		return f.notes.Tried() && !slices.ContainsFunc(f.sources, isListing) && !slices.ContainsFunc(offersOf(f.all()), isUntried)
	})
	f.log.Info("ready", "groups", len(f.all()))
	close(f.ready)
}

// Readiness is ErrNotReady or ErrBlind while the autoscaler should not act on our
// answers, and otherwise nil. One source that answers is enough.
func (f *Fleet) Readiness() error {
	now := time.Now()
	switch {
	case !f.isReady():
		return ErrNotReady
	case !slices.ContainsFunc(f.sources, func(s *source) bool { return !s.isBlind(now) }):
		return ErrBlind
	}
	return nil
}

func (f *Fleet) isReady() bool {
	select {
	case <-f.ready:
		return true
	default:
		return false
	}
}

// isBlind reports whether the source's state is too old for the autoscaler to act on.
func (s *source) isBlind(now time.Time) bool { return now.Sub(*s.readableAt.Load()) >= timers.Omission }

// isDown reports whether the autoscaler should turn to other sources. A source that is alone is
// never down: it is always worth a try, until Readiness stops the autoscaler.
func (s *source) isDown(now time.Time) bool {
	if len(s.fleet.sources) == 1 {
		return false
	}
	return s.keepsFailing(now) || s.isBlind(now)
}

// keepsFailing leaves out a fault that passes within the time of a call. That is waited out, as it is for a write.
func (s *source) keepsFailing(now time.Time) bool {
	s.fleet.mu.RLock()
	defer s.fleet.mu.RUnlock()
	silentSince := clock.Later(s.listing.failingSince, *s.readableAt.Load())
	return s.listing.err != nil && now.Sub(silentSince) >= timers.Call
}

// wouldRefuse reports whether an increase would fail at its first read. The autoscaler is then offered no
// room, since a refusal would cost five minutes of backoff, however soon the cloud is back.
func (s *source) wouldRefuse(now time.Time) bool {
	s.fleet.mu.RLock()
	err, since := s.listing.err, s.listing.failingSince
	s.fleet.mu.RUnlock()
	_, mustWait := errors.AsType[cloud.ThrottledError](err)
	// An increase tries again until its deadline, which gets it past a moment of throttling.
	mayGetThrough := errors.Is(err, cloud.ErrThrottled) && !mustWait
	hasJustFailed := err != nil && !mayGetThrough && s.readableAt.Load().Before(since)
	return hasJustFailed || s.keepsFailing(now) || s.isDown(now)
}

func (s *source) listError() error {
	s.fleet.mu.RLock()
	defer s.fleet.mu.RUnlock()
	return s.listing.err
}

// listErrors says why sources cannot be listed, or is empty.
func (f *Fleet) listErrors() string {
	var reasons []string
	for _, s := range f.sources {
		if err := s.listError(); err != nil {
			reasons = append(reasons, text.Brief(s.named(err)))
		}
	}
	return strings.Join(reasons, "; ")
}

// withListError adds why the cloud cannot be listed, if that is known.
func (f *Fleet) withListError(err error) error {
	if reasons := f.listErrors(); reasons != "" {
		return fmt.Errorf("%w: %s", err, reasons)
	}
	return err
}

// withListError adds why the source cannot be listed.
func (s *source) withListError(err error) error {
	return fmt.Errorf("%w: %s", err, text.Brief(cmp.Or(s.listError(), errNoAnswer)))
}
