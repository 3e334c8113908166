package bench

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const flagCalls = "SetInstanceProtection"

// TestGrowthOfALargeGroup grows a group of 1,000 machines, and a small one in the same instant.
func TestGrowthOfALargeGroup(t *testing.T) {
	onStage(t, "every 90s", true, newAWS, func(s *stage) {
		const pause = 90 * time.Second
		s.addGroups(1, sim.GroupSpec{Running: 1000})
		s.addGroups(1, sim.GroupSpec{Running: 1})
		s.cloud.SetFaults(slowCloud)
		s.startShim()
		conn := s.shim.Dial()
		var slowest time.Duration
		for range time.Hour / pause {
			asked := time.Now()
			done := make(chan error, len(s.groups))
			for _, group := range s.groups {
				go func() { done <- increase(s.t.Context(), conn, group) }()
			}
			for range s.groups {
				s.check(<-done)
			}
			for _, group := range s.groups {
				slowest = max(slowest, s.lastWrite(group).At.Sub(asked))
			}
			time.Sleep(pause - time.Since(asked))
		}
		// A description and the activities come first.
		s.report("until an increase is sent", slowest, 3*slowCloud.Latency)
		if s.t.Logf("calls in the hour: %v", s.cloud.Calls()); s.cloud.Calls()[flagCalls] > 0 {
			s.t.Error("an increase has set flags")
		}
	})
}

// TestTheShieldOfALargeGroup lowers a group of 1,000 machines after a launch that never came.
func TestTheShieldOfALargeGroup(t *testing.T) {
	onStage(t, "one lowering", false, newAWS, func(s *stage) {
		s.addGroups(1, sim.GroupSpec{Running: 1000, Launch: sim.Launch{Outcome: sim.Silent}})
		s.addGroups(1, sim.GroupSpec{Running: 1})
		large, small := s.groups[0], s.groups[1]
		s.cloud.SetFaults(slowCloud)
		s.startShim()
		conn := s.shim.Dial()
		s.check(increase(s.t.Context(), conn, large))
		_, err := conn.NodeGroupDecreaseTargetSize(s.t.Context(), &pb.NodeGroupDecreaseTargetSizeRequest{Id: large, Delta: -1})
		s.check(err)
		released := time.Now()

		time.Sleep(time.Second)
		s.check(increase(s.t.Context(), conn, small))
		s.report("until another group's increase is sent, while flags are set", s.lastWrite(small).At.Sub(released)-time.Second, 3*slowCloud.Latency)

		isFlagged := func(m sim.Machine) bool { return m.Protected }
		for slices.ContainsFunc(s.cloud.State(large).Machines, isFlagged) && time.Since(released) < time.Hour {
			time.Sleep(time.Second)
		}
		if write := s.lastWrite(large); write.To != 1000 {
			s.t.Fatalf("the last write is %+v", write)
		}
		s.report("until the size has followed", s.lastWrite(large).At.Sub(released), 15*time.Second)
		s.report("until the flags are cleared", time.Since(released), 2*time.Minute)
		s.t.Logf("calls for flags: %d", s.cloud.Calls()[flagCalls])
	})
}

// TestAScaleDownUnderThrottling deletes 200 of 1,000 machines, in an account that allows five calls a second.
func TestAScaleDownUnderThrottling(t *testing.T) {
	onStage(t, "200 of 1000", true, newAWS, func(s *stage) {
		s.addGroups(1, sim.GroupSpec{Running: 1000})
		s.cloud.(*rig.AWS).LimitCalls(5)
		s.startShim()
		conn, began := s.shim.Dial(), time.Now()
		var timedOut atomic.Int64
		// The autoscaler deletes ten Nodes at a time, and asks again for one whose delete has failed.
		for batch := range slices.Chunk(s.Nodes()[:200], 10) {
			var deletes sync.WaitGroup
			for _, node := range batch {
				request := &pb.NodeGroupDeleteNodesRequest{Id: node.Pool, Nodes: []*pb.ExternalGrpcNode{{Name: node.Name, ProviderID: node.ProviderID}}}
				deletes.Go(func() {
					for time.Since(began) < time.Hour {
						ctx, cancel := context.WithTimeout(s.t.Context(), 5*time.Second)
						_, err := conn.NodeGroupDeleteNodes(ctx, request)
						if cancel(); err == nil {
							return
						}
						timedOut.Add(1)
						time.Sleep(scanInterval)
					}
				})
			}
			deletes.Wait()
		}
		s.report("until all are deleted", time.Since(began), 2*time.Minute)
		s.t.Logf("%d deletes timed out and were asked for again, in these calls: %v", timedOut.Load(), s.cloud.Calls())
		time.Sleep(time.Minute)
		if state := s.cloud.State(s.groups[0]); state.Desired != 800 || len(state.Machines) != 1000 || s.cloud.Calls()[flagCalls] > 0 {
			s.t.Errorf("the size is %d, and %d machines were bought back", state.Desired, len(state.Machines)-1000)
		}
	})
}

func increase(ctx context.Context, client pb.CloudProviderClient, group string) error {
	_, err := client.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: group, Delta: 1})
	return err
}

func (s *stage) lastWrite(group string) sim.Write {
	writes := s.cloud.State(group).Writes
	return writes[len(writes)-1]
}
