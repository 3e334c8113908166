package bench

import (
	"maps"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// increaseAll grows the groups at once. wait returns how long the slowest call took.
func (f *fleet) increaseAll(groups []string) (wait func() time.Duration) {
	var calls errgroup.Group
	started := time.Now()
	for _, group := range groups {
		calls.Go(func() error {
			_, err := f.NodeGroupIncreaseSize(f.b.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: group, Delta: 1})
			return err
		})
	}
	return func() time.Duration {
		check(f.b, calls.Wait())
		return time.Since(started)
	}
}

// callsPerMinute counts all of the cloud's calls for a while.
func (f *fleet) callsPerMinute(over time.Duration) float64 {
	total := func() (n int) {
		for count := range maps.Values(f.cloud.Calls()) {
			n += count
		}
		return n
	}
	before := total()
	time.Sleep(over)
	return float64(total()-before) / over.Minutes()
}

func BenchmarkStart(b *testing.B) {
	onEachCloud(b, func(b *testing.B, f *fleet) {
		f.addGroups(100, sim.GroupSpec{Running: nodesPerGroup})
		f.cloud.SetFaults(slowCloud)
		b.ReportMetric(f.start().Seconds(), "ready-s")
		b.ReportMetric(f.callsPerMinute(2*time.Minute), "idle-calls/min")
	})
}

// BenchmarkFailure spreads ten groups' failures over the cycle of polls.
func BenchmarkFailure(b *testing.B) {
	onEachCloud(b, func(b *testing.B, f *fleet) {
		delays := map[string]time.Duration{}
		for i := range 10 {
			delay := 2*time.Second + time.Duration(i)*700*time.Millisecond
			f.addGroups(1, sim.GroupSpec{Launch: sim.Launch{Outcome: sim.StockOut, Delay: delay}})
			delays[f.groups[i]] = delay
		}
		f.cloud.SetFaults(slowCloud)
		f.start()
		f.increaseAll(f.groups)()
		failed := func(instance *pb.Instance) bool { return instance.GetStatus().GetErrorInfo() != nil }
		var slowest time.Duration
		for ; len(delays) > 0 && slowest < time.Minute; time.Sleep(20 * time.Millisecond) {
			for group, delay := range delays {
				slowest = max(slowest, time.Since(f.cloud.State(group).Writes[0].At.Add(delay)))
				if slices.ContainsFunc(f.instances(group), failed) {
					delete(delays, group)
				}
			}
		}
		b.ReportMetric(slowest.Seconds(), "slowest-s")
	})
}

func BenchmarkHundredGroupsScaling(b *testing.B) {
	onEachCloud(b, func(b *testing.B, f *fleet) {
		f.addGroups(100, sim.GroupSpec{Launch: sim.Launch{Delay: time.Hour}})
		f.cloud.SetFaults(slowCloud)
		f.start()
		slowest := f.increaseAll(f.groups)()
		time.Sleep(30 * time.Second) // Polling first pays for the writes.
		b.ReportMetric(f.callsPerMinute(30*time.Second)/60, "calls/s")
		b.ReportMetric(max(slowest, f.increaseAll(f.groups)()).Seconds(), "slowest-rpc-s")
	})
}

// BenchmarkDelete times each case until the cloud's own size is zero.
func BenchmarkDelete(b *testing.B) {
	onEachCloud(b, func(b *testing.B, f *fleet) {
		// Azure's size cannot be lowered while a growth runs, so there it is short from the start.
		_, buy := f.cloud.(*rig.AWS)
		short := sim.GroupSpec{Desired: 100, Launch: sim.Launch{Outcome: sim.Silent}}
		if buy {
			short.Desired = 0
		}
		f.addGroups(1, short)
		f.addGroups(1, sim.GroupSpec{Running: 100})
		f.cloud.SetFaults(slowCloud)
		f.start()
		if buy {
			_, err := f.NodeGroupIncreaseSize(b.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: f.groups[0], Delta: 100})
			check(b, err)
		}
		writes := len(f.cloud.State(f.groups[0]).Writes)
		for i, unit := range []string{"placeholders-s", "machines-s"} {
			request := &pb.NodeGroupDeleteNodesRequest{Id: f.groups[i]}
			for _, instance := range f.instances(f.groups[i]) {
				request.Nodes = append(request.Nodes, &pb.ExternalGrpcNode{ProviderID: instance.GetId()})
			}
			started := time.Now()
			_, err := f.NodeGroupDeleteNodes(b.Context(), request)
			check(b, err)
			for f.cloud.State(f.groups[i]).Desired > 0 && time.Since(started) < 5*time.Minute {
				time.Sleep(5*time.Millisecond + time.Since(started)/100)
				_, err = f.Refresh(b.Context(), &pb.RefreshRequest{}) // A lowering waits for an autoscaler.
				check(b, err)
			}
			b.ReportMetric(time.Since(started).Seconds(), unit)
		}
		b.ReportMetric(float64(len(f.cloud.State(f.groups[0]).Writes)-writes), "lowerings")
	})
}
