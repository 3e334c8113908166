package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scaleshim/scaleshim/proto/debug"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func (h *harness) status(group string) *debug.StatusResponse {
	h.t.Helper()
	return must(h.Status(h.t.Context(), &debug.StatusRequest{Id: group}))(h.t)
}

// events reads every page. Without kinds it returns all.
func (h *harness) events(group string, kinds ...string) (events []*debug.Event) {
	h.t.Helper()
	for page := (&debug.EventsResponse{More: true}); page.GetMore(); {
		page = must(h.Events(h.t.Context(), &debug.EventsRequest{Id: group, After: page.GetCursor()}))(h.t)
		events = append(events, page.GetEvents()...)
	}
	return slices.DeleteFunc(events, func(e *debug.Event) bool { return len(kinds) > 0 && !slices.Contains(kinds, e.GetKind()) })
}

// loop makes the connection an autoscaler's.
func (h *harness) loop() {
	h.t.Helper()
	for range 2 {
		h.check(h.refresh())
	}
}

func (h *harness) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// tryAndGiveUp plays an autoscaler whose increase of "b" fails.
func (h *harness) tryAndGiveUp() {
	h.t.Helper()
	h.loop()
	h.check(h.increase("b", 1))
	time.Sleep(20 * time.Second)
	h.loop()
	h.instances("b")
	for _, instance := range h.instances("b") {
		if instance.GetStatus().GetErrorInfo() != nil {
			h.check(h.delete("b", &pb.ExternalGrpcNode{ProviderID: instance.GetId()}))
		}
	}
}

func TestAStockOutCanBeToldAfterwards(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.cloud.SetLaunch("b", sim.Launch{Outcome: sim.StockOut})
		h.start()
		time.Sleep(2 * time.Second) // The cloud's record has been read by then.
		began := time.Now()
		for _, backoff := range []time.Duration{5, 10, 20, 30, 30} {
			h.tryAndGiveUp()
			if left := time.Until(h.status("b").GetGroups()[0].GetEstimatedBackoffEnd().AsTime()); left.Round(time.Millisecond) != backoff*time.Minute {
				t.Errorf("the backoff is put at %s, want %d minutes", left, backoff)
			}
			for range backoff {
				time.Sleep(time.Minute + time.Second)
				h.loop()
			}
		}
		var kinds []string
		for _, event := range h.events("b", "request", "write", "failure", "told") {
			if !strings.Contains(event.GetMessage(), "protect") {
				kinds = append(kinds, event.GetKind())
			}
		}
		if got, want := strings.Join(kinds, " "), strings.Repeat(" request write failure told request write", 5)[1:]; got != want {
			t.Errorf("the history is %q, want %q", got, want)
		}
		wantRun := func() {
			t.Helper()
			g := h.status("b").GetGroups()[0]
			if g.GetFailureCount() != 5 || g.GetFailingSince().AsTime().Sub(began).Abs() > 10*time.Second || g.GetLastFailure() == nil || g.GetEstimatedBackoffEnd() != nil {
				t.Errorf("got %v, want 5 failures since %s", g, began)
			}
		}
		wantRun()

		h.shim.Kill()
		h.start()
		time.Sleep(2 * time.Second)
		wantRun()
		if _, metrics := h.get("/metrics"); len(h.events("b", "failure")) != 5 || strings.Contains(metrics, "failures_total") {
			t.Errorf("after a restart, the history has %v, and the metrics:\n%s", h.events("b", "failure"), metrics)
		}

		h.cloud.SetLaunch("b", sim.Launch{})
		h.check(h.increase("b", 1))
		time.Sleep(time.Minute)
		if g := h.status("b").GetGroups()[0]; g.GetFailingSince() != nil {
			t.Errorf("after a launch the group is still failing: %v", g)
		}
	})
}

func TestARefillDoesNotRepeatAFailureThatIsStillListed(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		if aws, ok := h.cloud.(*rig.AWS); ok {
			aws.Configure("b", func(s *awssim.Settings) { s.RetryEvery = time.Hour })
		}
		h.cloud.SetLaunch("b", sim.Launch{Outcome: sim.StockOut})
		h.cloud.SetDesired("b", 2)
		began := time.Now()
		time.Sleep(20 * time.Minute)
		h.start()
		time.Sleep(time.Minute)
		g := h.status("b").GetGroups()[0]
		if failures := h.events("b", "failure"); len(failures) != 1 || g.GetFailureCount() != 1 || g.GetFailingSince().AsTime().Sub(began).Abs() > time.Second {
			t.Errorf("got %v and %v", failures, g)
		}
	})
}

func TestABusyRegionDoesNotHideAGroupsPast(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.failAndCleanUp("", time.Second)
		time.Sleep(2 * time.Hour)
		for range 1100 {
			h.cloud.(*rig.AWS).AddActivity("a", awssim.Activity{Description: "Updating", Started: time.Now(), Ended: time.Now(), Status: "Successful"})
		}
		h.start()
		time.Sleep(time.Minute)
		if got := h.events("b", "failure"); len(got) != 1 {
			t.Errorf("got %v", got)
		}
	})
}

func TestADeniedWriteShowsUntilOneSucceeds(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		denier := h.cloud.(interface{ Deny(...string) })
		denier.Deny("SetDesiredCapacity", "TerminateInstanceInAutoScalingGroup",
			"Microsoft.Compute/virtualMachineScaleSets/write", "Microsoft.Compute/virtualMachineScaleSets/delete/action")
		h.start()
		h.loop()
		wantStatus(t, h.increase("a", 1), codes.PermissionDenied, "")
		wantStatus(t, h.delete("a", h.node("a", 0)), codes.PermissionDenied, "")
		g := h.status("a").GetGroups()[0]
		wantText(t, fmt.Sprint(g.GetFailedWrites()), "increase the size from 2 to 3: failed", "delete a machine", "permission denied")
		if g.GetEstimatedBackoffEnd() == nil || len(h.events("a", "told")) != 2 {
			t.Errorf("got %v and %v", g, h.events("a"))
		}

		h.Close()
		time.Sleep(time.Second)
		h.Conn = h.shim.Dial()
		denier.Deny()
		h.check(h.increase("a", 1))
		if g = h.status("a").GetGroups()[0]; len(g.GetFailedWrites()) != 1 || g.GetEstimatedBackoffEnd() != nil {
			t.Errorf("after the autoscaler's end and an increase, got %v", g)
		}
	})
}

func TestOnlyAnAutoscalerCountsAsCalling(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		h.check(h.refresh())
		if _, metrics := h.get("/metrics"); h.status("").GetAutoscalerLastCall() != nil || !strings.Contains(metrics, "last_call_timestamp_seconds 0\n") {
			t.Error("a single Refresh counts")
		}
		h.loop()
		called := time.Now()
		h.Close()
		time.Sleep(time.Hour)
		h.Conn = h.shim.Dial()
		if got := h.status("a").GetAutoscalerLastCall().AsTime(); !got.Equal(called) {
			t.Errorf("got %s, want %s", got, called)
		}
	})
}

func TestANoisyGroupPushesOutOnlyItsOwnHistory(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		h.check(h.increase("b", 1))
		const requests = 2500
		for range requests {
			wantStatus(t, h.increase("a", 100), codes.OutOfRange, "")
		}
		kept := len(h.events("a"))
		page := must(h.Events(t.Context(), &debug.EventsRequest{Id: "a"}))(t)
		if kept < 1000 || kept >= 2*requests || len(h.events("b", "request")) != 1 || page.GetDroppedUntil() == nil {
			t.Errorf("%d events of a are kept, and of b %v", kept, h.events("b"))
		}
		if page = must(h.Events(t.Context(), &debug.EventsRequest{Since: timestamppb.New(time.Now().Add(time.Second))}))(t); len(page.GetEvents()) > 0 {
			t.Errorf("the future has %d events", len(page.GetEvents()))
		}
		_, err := h.Events(t.Context(), &debug.EventsRequest{Id: "absent"})
		wantStatus(t, err, codes.NotFound, "no such node group")
		_, err = h.Events(t.Context(), &debug.EventsRequest{Since: &timestamppb.Timestamp{Nanos: -1}})
		wantStatus(t, err, codes.InvalidArgument, "since")
	})
}
