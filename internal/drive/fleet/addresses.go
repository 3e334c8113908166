package fleet

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/naming"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// addresses are those of a source's machines. They are looked up only while a Node is named after an
// address, and nothing else tells its machine (rule "registered machines").
type addresses struct {
	wake wait.Signal

	mu        sync.Mutex
	byMachine map[string]netip.Addr
	// err is that of the last lookup.
	err error
	// stray is one such Node. A cloud controller may be about to give it an ID, so only one that stays is reported.
	stray struct {
		name                  string
		firstAsked, lastAsked time.Time
	}
}

// lookForAddress is for a Node that is named after an address which no machine is known to have.
func (f *Fleet) lookForAddress(node string) {
	for _, s := range f.sources {
		s.addresses.noteStray(time.Now(), node)
		s.addresses.wake.Send()
	}
}

func (a *addresses) noteStray(now time.Time, node string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if hasGone := now.Sub(a.stray.lastAsked) > timers.Loop; hasGone {
		a.stray.name = node
		a.stray.firstAsked = now
	}
	if a.stray.name == node {
		a.stray.lastAsked = now
	}
}

func (a *addresses) fillIn(machines []naming.Machine) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i := range machines {
		machines[i].Address = a.byMachine[machines[i].ProviderID]
	}
}

// findings has one if a working machine may be taken for unregistered.
func (a *addresses) findings(now time.Time) []cloud.Finding {
	a.mu.Lock()
	defer a.mu.Unlock()
	strayStays := a.stray.lastAsked.Sub(a.stray.firstAsked) >= timers.Loop && now.Sub(a.stray.lastAsked) <= timers.Loop
	if a.err == nil || !strayStays {
		return nil
	}
	return []cloud.Finding{{
		Severity: cloud.Error,
		Problem: fmt.Sprintf("Nodes such as %q are known only by an address, and the machines' addresses cannot be read, "+
			"so a working machine may be deleted as unregistered: %s", a.stray.name, text.Brief(a.err)),
		Remedy: "grant the permission that the error names, or give each kubelet its machine's --provider-id",
	}}
}

func (s *source) addressLoop(ctx context.Context) {
	locator, able := s.backend.(cloud.Locator)
	if !able {
		return
	}
	failures, wasReported := 0, false
	for {
		select {
		case <-s.addresses.wake:
		case <-ctx.Done():
			return
		}
		if s.lookUpAddresses(ctx, locator) != nil {
			failures++
		} else {
			failures = 0
		}
		findings := s.addresses.findings(time.Now())
		if len(findings) > 0 && !wasReported {
			s.fleet.reporter.Publish(news.Event{At: time.Now(), Kind: news.Found, Finding: findings[0]})
		}
		wasReported = len(findings) > 0
		_ = wait.Sleep(ctx, timers.Backoff(failures, timers.Moment, timers.Loop))
	}
}

// lookUpAddresses asks for those that are missing, and forgets those of machines that have gone.
func (s *source) lookUpAddresses(ctx context.Context, locator cloud.Locator) (err error) {
	known := make(map[string]netip.Addr)
	var missing []string
	for _, m := range s.machineNames() {
		if m.Address.IsValid() {
			known[m.ProviderID] = m.Address
		} else if !m.HasNode && !m.IsGoing {
			missing = append(missing, m.ProviderID)
		}
	}
	var found []cloud.Address
	if len(missing) > 0 {
		found, err = locator.Addresses(ctx, missing)
	}
	for _, address := range found {
		known[address.ProviderID] = address.IP
	}
	s.addresses.mu.Lock()
	s.addresses.byMachine = known
	s.addresses.err = s.named(err)
	s.addresses.mu.Unlock()
	if len(found) > 0 {
		s.fleet.names.hasNewMachines.Store(true)
	}
	return err
}
