package fleet_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// spy counts reads, and can hold back or break the backend's calls.
type spy struct {
	cloud.Backend
	mu            sync.Mutex
	reads         map[cloud.Purpose]int
	polls, writes chan struct{}
	replyDelays   map[string]time.Duration
	// dead keeps every write from the cloud, as the death of the process would.
	dead         atomic.Bool
	beforeDelete func() error
}

func (s *spy) count(purpose cloud.Purpose) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reads[purpose]
}

func (s *spy) holdPolls() (release func()) { return s.hold(&s.polls) }

func (s *spy) holdWrites() (release func()) { return s.hold(&s.writes) }

func (s *spy) hold(gate *chan struct{}) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*gate = make(chan struct{})
	return func() { close(*gate) }
}

func (s *spy) pass(gate *chan struct{}) {
	s.mu.Lock()
	held := *gate
	s.mu.Unlock()
	if held != nil {
		<-held
	}
}

func (s *spy) Read(ctx context.Context, purpose cloud.Purpose, ids []string) []cloud.Reading {
	s.mu.Lock()
	s.reads[purpose]++
	s.mu.Unlock()
	if purpose == cloud.Poll {
		defer s.pass(&s.polls)
	}
	return s.Backend.Read(ctx, purpose, ids)
}

func (s *spy) Resize(ctx context.Context, group cloud.Group, size int) error {
	s.pass(&s.writes)
	if s.dead.Load() {
		return errDead
	}
	err := s.Backend.Resize(ctx, group, size)
	s.mu.Lock()
	delay := s.replyDelays[group.ID]
	s.mu.Unlock()
	if wait.Sleep(ctx, delay) != nil {
		return cloud.ErrAmbiguous
	}
	return err
}

// delayReplies lets a group's size be written at once, and answers late.
func (s *spy) delayReplies(id string, delay time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replyDelays[id] = delay
}

// onNextDelete runs a function first. Its error takes the place of the delete.
func (s *spy) onNextDelete(before func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beforeDelete = before
}

func (s *spy) Delete(ctx context.Context, group cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	s.mu.Lock()
	before := s.beforeDelete
	s.beforeDelete = nil
	s.mu.Unlock()
	if s.dead.Load() {
		before = func() error { return errDead }
	}
	if before != nil {
		if err := before(); err != nil {
			return slices.Repeat([]cloud.RemovalResult{{Err: err}}, len(removals))
		}
	}
	return s.Backend.Delete(ctx, group, removals)
}

var errDead = errors.New("the process has died")

func (s *spy) kill() { s.dead.Store(true) }

func (s *spy) Protect(ctx context.Context, group cloud.Group, machines []cloud.Machine, on bool) error {
	if s.dead.Load() {
		return errDead
	}
	return s.Backend.(cloud.Protector).Protect(ctx, group, machines, on)
}
