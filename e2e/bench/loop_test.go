package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
)

// listedEvery loops of ten seconds, the autoscaler lists an idle group.
const listedEvery = 12

// targetsPerGroup is how often it asks for each target in a loop.
const targetsPerGroup = 6

// loop is the calls of one autoscaler loop, in series.
type loop struct {
	groups []string
	nodes  map[string][]*pb.ExternalGrpcNode
}

func (f *fleet) loop() loop {
	// A node of a managed cluster has about this many of each.
	labels, annotations := map[string]string{}, map[string]string{}
	for i := range 20 {
		labels[fmt.Sprint("node.example.com/label-", i)] = "a-usual-value"
	}
	for i := range 5 {
		annotations[fmt.Sprint("node.example.com/annotation-", i)] = `{"some.csi.driver":"an-identifier-of-the-machine"}`
	}
	l := loop{groups: f.groups, nodes: map[string][]*pb.ExternalGrpcNode{}}
	for _, group := range f.groups {
		for i, m := range f.cloud.State(group).Working() {
			l.nodes[group] = append(l.nodes[group],
				&pb.ExternalGrpcNode{Name: fmt.Sprint(group, "-", i), ProviderID: m.ProviderID, Labels: labels, Annotations: annotations})
		}
	}
	return l
}

// play returns how long each call took.
func (l loop) play(b *testing.B, client pb.CloudProviderClient) (took []time.Duration) {
	for i := range l.groups {
		took = append(took, l.playGroup(b, client, i)...)
	}
	return took
}

// playBeside plays each group's part on the baseline too, so that a busy machine slows both alike.
func (l loop) playBeside(b *testing.B, client, baseline pb.CloudProviderClient) (took []time.Duration, ratios []float64) {
	for i := range l.groups {
		part := l.playGroup(b, client, i)
		took, ratios = append(took, part...), append(ratios, mean(part)/mean(l.playGroup(b, baseline, i)))
	}
	return took, ratios
}

// playGroup makes the calls about one group. The first group's part starts the loop.
func (l loop) playGroup(b *testing.B, client pb.CloudProviderClient, i int) (took []time.Duration) {
	ctx, last, group := b.Context(), time.Now(), l.groups[i]
	done := func(_ fmt.Stringer, err error) {
		if status.Code(err) != codes.Unimplemented {
			check(b, err)
		}
		now := time.Now()
		took, last = append(took, now.Sub(last)), now
	}
	defaults := &pb.NodeGroupAutoscalingOptions{
		ScaleDownUtilizationThreshold: 0.5, ScaleDownGpuUtilizationThreshold: 0.5, MaxNodeProvisionDuration: durationpb.New(15 * time.Minute),
		ScaleDownUnneededDuration: durationpb.New(10 * time.Minute), ScaleDownUnreadyDuration: durationpb.New(20 * time.Minute),
	}
	if i == 0 {
		done(client.Refresh(ctx, &pb.RefreshRequest{}))
		done(client.NodeGroups(ctx, &pb.NodeGroupsRequest{}))
	}
	for range targetsPerGroup {
		done(client.NodeGroupTargetSize(ctx, &pb.NodeGroupTargetSizeRequest{Id: group}))
	}
	if i%listedEvery == 0 {
		done(client.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: group}))
	}
	for _, node := range l.nodes[group] {
		done(client.NodeGroupForNode(ctx, &pb.NodeGroupForNodeRequest{Node: node}))
		for range 4 { // Twice to count the Node, and twice for scale-down.
			done(client.NodeGroupGetOptions(ctx, &pb.NodeGroupAutoscalingOptionsRequest{Id: group, Defaults: defaults}))
		}
	}
	return took
}

func mean(took []time.Duration) float64 {
	var sum time.Duration
	for _, d := range took {
		sum += d
	}
	return sum.Seconds() / float64(len(took))
}

// BenchmarkLoop replays the autoscaler's calls, and reports the median time and the mean cost.
// The baseline is a server that does nothing.
func BenchmarkLoop(b *testing.B) {
	for _, size := range []struct{ groups, rounds int }{{100, 7}, {1000, 1}} {
		b.Run(fmt.Sprintf("%dx%d", size.groups, nodesPerGroup), func(b *testing.B) {
			onEachCloud(b, func(b *testing.B, f *fleet) {
				f.addGroups(size.groups, sim.GroupSpec{Running: nodesPerGroup})
				f.start()
				// The VMs of a large fleet are listed over some minutes.
				for slices.ContainsFunc(f.groups, func(group string) bool { return len(f.instances(group)) == 0 }) {
					time.Sleep(10 * time.Second)
				}
				var perCall, ratios []float64
				baseline := startBaseline(b)
				l, calls := f.loop(), 0
				before := f.scrape()
				after := before
				for range size.rounds {
					took, roundRatios := l.playBeside(b, f, baseline)
					calls, perCall = len(took), append(perCall, mean(took))
					after = f.scrape()
					ratios = append(ratios, roundRatios...)
				}
				all := float64(calls * size.rounds)
				b.ReportMetric((after.cpuSeconds-before.cpuSeconds)/all*1e6, "cpu-µs/call")
				b.ReportMetric((after.allocations-before.allocations)/all, "allocs/call")
				b.ReportMetric((after.allocatedBytes-before.allocatedBytes)/all, "B/call")
				b.ReportMetric(float64(calls), "calls/loop")
				b.ReportMetric(quantile(perCall, 0.5)*1e6, "µs/call")
				b.ReportMetric(quantile(ratios, 0.5), "×baseline")
				b.ReportMetric(f.shim.PeakMiB(b), "peak-MiB")
			})
		})
	}
}

// BenchmarkReadsWhileTheCloudHangs reads ten groups whose writes are stuck meanwhile.
func BenchmarkReadsWhileTheCloudHangs(b *testing.B) {
	onEachCloud(b, func(b *testing.B, f *fleet) {
		f.addGroups(100, sim.GroupSpec{Running: nodesPerGroup})
		f.start()
		l := f.loop()
		l.groups = l.groups[:10]
		var idle, hung []time.Duration
		for range 3 {
			idle = append(idle, l.play(b, f)...)
			f.cloud.SetFaults(sim.Faults{Hang: true})
			wait := f.increaseAll(l.groups)
			hung = append(hung, l.play(b, f)...)
			f.cloud.SetFaults(sim.Faults{})
			wait()
		}
		b.ReportMetric(quantile(idle, 0.99).Seconds()*1e6, "idle-p99-µs")
		b.ReportMetric(quantile(hung, 0.99).Seconds()*1e6, "hung-p99-µs")
	})
}
