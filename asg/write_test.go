package asg_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

func (w *world) remove(g cloud.Group, removal cloud.Removal) cloud.RemovalResult {
	return w.backend.Delete(w.t.Context(), g, []cloud.Removal{removal})[0]
}

func (w *world) removeFirst(g cloud.Group) cloud.RemovalResult {
	return w.remove(g, cloud.Removal{Machine: g.Machines[0]})
}

func TestAWriteIsSentOnce(t *testing.T) {
	writes := map[string]func(*world, cloud.Group) error{
		setDesired: func(w *world, g cloud.Group) error { return w.backend.Resize(w.t.Context(), g, 3) },
		terminate:  func(w *world, g cloud.Group) error { return w.removeFirst(g).Err },
	}
	for name, c := range map[string]struct {
		faults  sim.Faults
		want    error
		calls   int
		applied bool
	}{
		"throttled":    {sim.Faults{Throttles: 2}, cloud.ErrThrottled, 1, false},
		"server error": {sim.Faults{ServerErrors: 1}, cloud.ErrAmbiguous, 1, false},
		"lost reply":   {sim.Faults{LostReplies: 1}, cloud.ErrAmbiguous, 1, true},
	} {
		for operation, write := range writes {
			t.Run(name+"/"+operation, func(t *testing.T) {
				inWorld(t, func(t *testing.T, w *world) {
					w.AddGroup(sim.GroupSpec{Name: pool, Max: 5, Running: 2})
					w.restart(func(o *asg.Options) { o.SDK.RetryMaxAttempts = 10 })
					g := w.read(cloud.Check)
					w.SetFaults(c.faults)
					err := write(w, g)
					if applied := w.State(pool).Desired != 2; !errors.Is(err, c.want) || w.Calls()[operation] != c.calls || applied != c.applied {
						t.Errorf("got %v after %d calls, applied: %t; want %+v", err, w.Calls()[operation], applied, c)
					}
				})
			})
		}
	}
}

func TestRefusedWritesAreSorted(t *testing.T) {
	sentinels := []error{cloud.ErrAmbiguous, cloud.ErrConflict, cloud.ErrDenied, cloud.ErrNotFound, cloud.ErrThrottled}
	for _, c := range []struct {
		status        int
		code, message string
		want          error
	}{
		{400, "ValidationError", "New SetDesiredCapacity value 3 is above max value 2 for the AutoScalingGroup.", cloud.ErrConflict},
		{400, "ValidationError", "AutoScalingGroup name not found - pool", cloud.ErrNotFound},
		{400, "ValidationError", "Something new", nil},
		{400, "ScalingActivityInProgress", "", cloud.ErrConflict},
		{500, "ResourceContention", "", cloud.ErrConflict},
		{400, "Throttling", "Rate exceeded", cloud.ErrThrottled},
		{403, "AccessDenied", "", cloud.ErrDenied},
		{408, "RequestTimeout", "", cloud.ErrAmbiguous},
		{504, "", "", cloud.ErrAmbiguous},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.AddGroup(sim.GroupSpec{Name: pool, Max: 5})
			w.intercept(func(action string, reply http.ResponseWriter, _ *http.Request) bool {
				return action == setDesired && reject(reply, c.status, c.code, c.message)
			})
			err := w.backend.Resize(t.Context(), w.read(cloud.Check), 3)
			wantError(t, err, `group "pool": autoscaling:SetDesiredCapacity`)
			for _, sentinel := range sentinels {
				if errors.Is(err, sentinel) != errors.Is(c.want, sentinel) {
					t.Errorf("%d %s: got %v, want %v", c.status, c.code, err, c.want)
				}
			}
		})
	}
}

func TestAWriteThatTimesOutIsAmbiguous(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 5})
		g := w.read(cloud.Check)
		w.SetFaults(sim.Faults{Latency: time.Minute})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := w.backend.Resize(ctx, g, 1); !errors.Is(err, cloud.ErrAmbiguous) || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestAWriteThatNeverConnectedMayBeTriedAgain(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 5, Running: 1})
		g, refusals := w.read(cloud.Check), 2
		w.restart(func(o *asg.Options) {
			o.SDK.HTTPClient = &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
				if refusals--; refusals >= 0 {
					return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
				}
				return sim.Transport{Handler: w.Cloud}.RoundTrip(req)
			})}
		})
		if got := w.removeFirst(g); !cloud.MayPass(got.Err) || cloud.WasSent(got.Err) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestDeleteKeepsToItsGroup(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 5, Running: 2})
		w.AddGroup(sim.GroupSpec{Name: "other", Max: 5, Running: 1})
		parked := w.State(pool).Machines[0].ProviderID
		w.SetLifecycle(parked, "Standby")
		for _, id := range []string{w.State("other").Machines[0].ProviderID, parked, ""} {
			got := w.remove(w.read(cloud.Check), cloud.Removal{Machine: cloud.Machine{ProviderID: id}})
			if !errors.Is(got.Err, cloud.ErrNotFound) || w.Calls()[terminate] != 0 {
				t.Errorf("%q: got %+v after %d calls", id, got, w.Calls()[terminate])
			}
		}
	})
}

func TestDeleteAtTheMinimum(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Min: 1, Max: 5, Running: 1})
		g := w.read(cloud.Check)
		if got := w.removeFirst(g); !errors.Is(got.Err, cloud.ErrConflict) {
			t.Errorf("with a decrement: got %+v", got)
		}
		got := w.remove(g, cloud.Removal{Machine: g.Machines[0], KeepSize: true})
		if state := w.State(pool); got.Err != nil || got.Lowered || state.Desired != 1 || state.Machines[0].End != sim.Deleted {
			t.Errorf("keeping the size: got %+v and %+v", got, state)
		}
	})
}

func TestAnInstanceHeldByAHookIsRefusedNotBusy(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroupWith(sim.GroupSpec{Name: pool, Max: 5, Desired: 1}, func(s *awssim.Settings) { s.PendingFor = time.Hour })
		err := w.removeFirst(w.read(cloud.Check)).Err
		if wantError(t, err, "ScalingActivityInProgress"); errors.Is(err, cloud.ErrConflict) || errors.Is(err, cloud.ErrAmbiguous) {
			t.Errorf("got %v, want a plain refusal", err)
		}
	})
}

func TestAnAbandonedRemovalStartsNoAttempt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 5, Running: 1})
		g, abandoned := w.read(cloud.Check), make(chan struct{})
		close(abandoned)
		got := w.remove(g, cloud.Removal{Machine: g.Machines[0], Abandoned: abandoned})
		if !errors.Is(got.Err, context.Canceled) || len(w.State(pool).Working()) != 1 {
			t.Errorf("got %+v and %+v", got, w.State(pool))
		}
	})
}

func TestEveryAttemptIsObserved(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 5})
		var (
			mu  sync.Mutex
			got []cloud.Call
		)
		w.restart(func(o *asg.Options) {
			o.Observe = func(c cloud.Call) {
				mu.Lock()
				defer mu.Unlock()
				got = append(got, c)
			}
		})
		w.SetFaults(sim.Faults{Throttles: 1, ServerErrors: 1, Latency: time.Second})
		w.resize(1)
		want := []cloud.Call{
			{Operation: describeGroups, Duration: time.Second, Failed: true, Throttled: true},
			{Operation: describeGroups, Duration: time.Second, Failed: true},
			{Operation: describeGroups, Duration: time.Second},
			{Operation: setDesired, Duration: time.Second, Write: true},
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestOneInstanceThatHasLeftDoesNotSpoilTheProtectionOfTheRest(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 200, Running: 120})
		read := w.read(cloud.Check)
		w.Evict(read.Machines[70].ProviderID)
		err := w.backend.(cloud.Protector).Protect(t.Context(), read, read.Machines, true)
		if refused, _ := errors.AsType[cloud.NotInServiceError](err); !slices.Equal(refused.ProviderIDs, []string{read.Machines[70].ProviderID}) {
			t.Errorf("got %v, want the one instance named", err)
		}
		for i, m := range w.State(pool).Machines[:120] {
			if m.Protected != (i != 70) {
				t.Errorf("instance %d is protected: %t", i, m.Protected)
			}
		}
	})
}
