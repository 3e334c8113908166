package server_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/proto/debug"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// pods keeps what it is told.
type pods struct {
	denied  error
	mu      sync.Mutex
	notices []cloud.Notice
}

func (p *pods) Tell(notice cloud.Notice) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notices = append(p.notices, notice)
}

func (p *pods) Run(_ context.Context, report func(error)) {
	report(p.denied)
	report(p.denied)
}

func (p *pods) Check(context.Context) error { return p.denied }

func (h *harness) report(group int) *debug.GroupReport {
	h.t.Helper()
	return must(debug.NewRecordsClient(h.GRPC).Report(h.t.Context(), &debug.ReportRequest{}))(h.t).GetGroups()[group]
}

func TestWhyAGroupCannotGrow(t *testing.T) {
	for reason, c := range map[string]struct {
		cause  func(h *harness, aws *rig.AWS)
		metric string
		told   []cloud.Notice
	}{
		"none": {cause: func(*harness, *rig.AWS) {}},
		"paused": {
			cause: func(h *harness, aws *rig.AWS) {
				aws.SetTag("b", "scaleshim-pause", "scale-up")
				wantStatus(h.t, h.increase("b", 1), codes.FailedPrecondition, "scaleshim-pause")
			},
			metric: `scaleshim_group_max_size{group="b"} 1`,
		},
		"suspended": {
			cause: func(h *harness, aws *rig.AWS) {
				aws.Configure("b", func(s *awssim.Settings) { s.Suspended = []string{"Launch"} })
				wantStatus(h.t, h.increase("b", 1), codes.FailedPrecondition, "suspended")
			},
			metric: `scaleshim_group_failures_total{code="LaunchSuspended",group="b"} 1`,
			told:   []cloud.Notice{{Group: "b", Reason: "LaunchSuspended (launches are suspended in the group)", InBackoff: true}},
		},
		"denied": {
			cause: func(h *harness, aws *rig.AWS) {
				aws.Deny("SetDesiredCapacity")
				wantStatus(h.t, h.increase("b", 1), codes.PermissionDenied, "SetDesiredCapacity")
			},
			told: []cloud.Notice{{Group: "b", Reason: "PermissionDenied (the autoscaler lacks a permission in the cloud)", InBackoff: true}},
		},
		"at-maximum": {
			cause:  func(h *harness, _ *rig.AWS) { h.check(h.increase("b", 4)) },
			metric: `scaleshim_group_requested_total{group="b"} 4`,
		},
		"backed-off": {
			cause: func(h *harness, aws *rig.AWS) {
				aws.SetLaunch("b", sim.Launch{Outcome: sim.StockOut, Message: "VcpuLimitExceeded in account 123456789012"})
				h.check(h.increase("b", 1))
				time.Sleep(30 * time.Second)
				h.instances("b")
			},
			metric: `scaleshim_group_failing_seconds{cause="quota",group="b"}`,
			told:   []cloud.Notice{{Group: "b", Reason: "VcpuLimitExceeded (a quota or a limit is used up)"}},
		},
	} {
		t.Run(reason, func(t *testing.T) {
			on(t, "aws", func(t *testing.T, h *harness) {
				var told pods
				var cluster camodel.Cluster
				cluster.AddPods(1, "")
				cluster.AddPods(1, "no group's pool")
				h.startWith(h.backend(), server.Options{Pods: &told, Cluster: cluster.View()})
				h.loop()
				c.cause(h, h.cloud.(*rig.AWS))
				synctest.Wait()
				for i := range c.told {
					c.told[i].Pods = []cloud.PodID{{Namespace: "default", Name: "work-1", UID: "1"}}
				}
				_, metrics := h.get("/metrics")
				wantText(t, metrics, c.metric, fmt.Sprintf(`scaleshim_group_cannot_grow{group="b",reason=%q}`, reason))
				if got := h.status("b").GetGroups()[0].GetCannotGrow(); got != strings.TrimPrefix(reason, "none") {
					t.Errorf("the status gives the reason %q", got)
				}
				if diff := cmp.Diff(c.told, told.notices); diff != "" {
					t.Errorf("pods were told (-want +got):\n%s", diff)
				}
			})
		})
	}
}

func TestAnotherClustersGroupShowsTheBoundsThatTheAutoscalerIsTold(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.start()
		for range 3 {
			time.Sleep(10 * time.Second)
			h.loop()
			must(h.NodeGroups(t.Context(), &pb.NodeGroupsRequest{}))(t)
		}
		_, metrics := h.get("/metrics")
		wantText(t, metrics, `scaleshim_group_max_size{group="a"} 2`, `scaleshim_group_cannot_grow{group="a",reason="other-cluster"} 1`)
	})
}

func TestAnEmptyGroupWithoutATemplateCannotGrow(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.cloud.AddGroup(sim.GroupSpec{Name: "empty", Max: 5})
		h.cloud.(*rig.AWS).Deny("DescribeInstanceTypes")
		h.start()
		_, metrics := h.get("/metrics")
		wantText(t, metrics, `scaleshim_group_cannot_grow{group="empty",reason="no-template"} 1`, `scaleshim_group_cannot_grow{group="b",reason="none"} 0`)
	})
}

func TestNoAccessToPodsIsOneFinding(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.startWith(h.backend(), server.Options{Pods: &pods{denied: cloud.ErrDenied}})
		if findings, logged := h.status("").GetFindings(), strings.Count(h.log.String(), "pending pods are not told"); len(findings) != 1 || logged != 1 {
			t.Errorf("the findings are %v, and the log has %d", findings, logged)
		}
	})
}

func TestTheReportCountsWhatWasAskedForAndDelivered(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.start()
		h.loop()
		h.check(h.increase("b", 3))
		for i, wait := range []time.Duration{time.Minute, time.Minute, 3 * time.Minute} {
			time.Sleep(wait)
			must(h.NodeGroupForNode(t.Context(), &pb.NodeGroupForNodeRequest{Node: h.node("b", 1+i)}))(t)
		}
		h.cloud.SetLaunch("b", sim.Launch{Outcome: sim.StockOut})
		h.check(h.increase("b", 1))
		time.Sleep(30 * time.Second)

		r := h.report(1)
		got := fmt.Sprint(r.GetAsked(), r.GetDelivered(), r.GetMedianTimeToNode().AsDuration(), r.GetWorstTimeToNode().AsDuration())
		if failures := r.GetFailures(); got != "4 3 2m0s 5m0s" || len(failures) != 1 || failures[0].GetCount() != 1 {
			t.Errorf("the report is %v", r)
		}
		if blocked := r.GetCouldNotGrow(); len(blocked) != 1 || blocked[0].GetReason() != "at-maximum" || blocked[0].GetLasted().GetSeconds() != 30 {
			t.Errorf("it could not grow for %v, want 30 s at its maximum", blocked)
		}
	})
}

func TestAWatcherReportsHowLongTheSizeStayedAboveTheMachines(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.failAndCleanUp("", 5*time.Second)
		time.Sleep(time.Hour)
		h.watch()
		time.Sleep(5 * time.Minute)
		h.failAndCleanUp("", 15*time.Minute)
		time.Sleep(30 * time.Minute)
		shortfalls := h.report(1).GetShortfalls()
		if len(shortfalls) != 2 || shortfalls[0].GetLasted() != nil || shortfalls[1].GetOngoing() ||
			(shortfalls[1].GetLasted().AsDuration()-15*time.Minute).Abs() > 70*time.Second {
			t.Errorf("got %v, want one from before the start, and one that lasted 15 minutes", shortfalls)
		}
		h.cloud.SetDesired("b", 2)
		time.Sleep(10 * time.Minute)
		if shortfalls = h.report(1).GetShortfalls(); !shortfalls[len(shortfalls)-1].GetOngoing() {
			t.Errorf("got %v, want the last to go on", shortfalls)
		}
	})
}

func TestAWatcherTakesARunningMachineForRunning(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.watch()
		h.cloud.SetDesired("b", 2)
		time.Sleep(3 * time.Minute)
		if group := h.status("b").GetGroups()[0]; group.GetRunning() != 2 || group.GetBooting() != 0 {
			t.Errorf("the status is %v", group)
		}
	})
}
