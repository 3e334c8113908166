package bench

import (
	"context"
	"fmt"
	"path"
	"testing"
	"time"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// BenchmarkSources gives each source 5 groups of 10 nodes. It times the calls for one group, and again
// after another source has begun to hang.
func BenchmarkSources(b *testing.B) {
	for _, n := range []int{2, 20} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			onEachCloud(b, func(b *testing.B, f *fleet) {
				names := []string{""}
				for i := 1; i < n; i++ {
					names = append(names, fmt.Sprint("s", i))
				}
				estate := rig.NewEstate(f.cloud, names[1:]...)
				f.cloud = estate
				calls := func() (total float64) {
					for _, name := range names {
						for _, count := range estate.Source(name).Calls() {
							total += float64(count)
						}
					}
					return total
				}
				for _, name := range names {
					estate.Source(name).SetFaults(slowCloud)
					for i := range 5 {
						id := path.Join(name, fmt.Sprint("group-", i))
						estate.AddGroup(sim.GroupSpec{Name: id, Max: 200, Running: 10})
						f.groups = append(f.groups, id)
					}
				}
				b.ReportMetric(f.start().Seconds(), "start-s")
				time.Sleep(15 * time.Second)
				atStart := calls()
				b.ReportMetric(atStart, "start-calls")
				time.Sleep(time.Minute)
				b.ReportMetric(calls()-atStart, "idle-calls/min")
				b.ReportMetric(f.shim.PeakMiB(b), "peak-MiB")

				f.timeCalls("", f.groups[0])
				estate.Source(names[1]).SetFaults(sim.Faults{Hang: true})
				stuck, cancel := context.WithCancel(b.Context())
				defer cancel()
				go func() {
					_, _ = f.NodeGroupIncreaseSize(stuck, &pb.NodeGroupIncreaseSizeRequest{Id: names[1] + "/group-0", Delta: 1})
				}()
				f.timeCalls("hung-", f.groups[1])
			})
		})
	}
}

// timeCalls reports the median of a read and of an increase.
func (f *fleet) timeCalls(prefix, group string) {
	median := func(n int, call func() error) time.Duration {
		samples := make([]time.Duration, n)
		for i := range samples {
			began := time.Now()
			check(f.b, call())
			samples[i] = time.Since(began)
		}
		return quantile(samples, 0.5)
	}
	read := median(1000, func() error {
		_, err := f.NodeGroupNodes(f.b.Context(), &pb.NodeGroupNodesRequest{Id: group})
		return err
	})
	increase := median(5, func() error {
		_, err := f.NodeGroupIncreaseSize(f.b.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: group, Delta: 1})
		return err
	})
	f.b.ReportMetric(float64(read.Microseconds()), prefix+"read-µs")
	f.b.ReportMetric(float64(increase.Milliseconds()), prefix+"increase-ms")
}
