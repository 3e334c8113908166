package bench

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// These run a real autoscaler, with its in-tree AWS provider and through scaleshim.

func newRealFleet(b *testing.B) (*fleet, *cluster.Cluster) {
	cluster.RequireAutoscaler(b)
	b.ReportMetric(0, "ns/op")
	c := cluster.Start(b)
	return &fleet{b: b, binary: cluster.BuildShim(b), cloud: rig.NewAWS(), args: []string{"--kubeconfig=" + c.Kubeconfig}}, c
}

// inTree aims the autoscaler's own provider at the simulator.
func (f *fleet) inTree(args ...string) cluster.Autoscaler {
	return cluster.Autoscaler{Env: f.endpoint.Env, Args: slices.Concat(f.endpoint.Args, cluster.InTreeArgs(f.b, f.endpoint.Env), args)}
}

// BenchmarkLoopAgainstInTree reports the autoscaler's own time for a loop.
func BenchmarkLoopAgainstInTree(b *testing.B) {
	for _, groups := range []int{10, 100} {
		b.Run(fmt.Sprintf("%dx%d", groups, nodesPerGroup), func(b *testing.B) {
			f, c := newRealFleet(b)
			f.addGroups(groups, sim.GroupSpec{Running: nodesPerGroup})
			f.start()
			var joining errgroup.Group
			joining.SetLimit(8)
			for _, nodes := range f.loop().nodes {
				for _, node := range nodes {
					joining.Go(func() error {
						return c.TryAddNode(cluster.Node{Name: node.GetName(), ProviderID: node.GetProviderID(), Labels: node.GetLabels(), Ready: true})
					})
				}
			}
			check(b, joining.Wait())

			// The ratio depends on what else the autoscaler does. With its default limit on calls to
			// Kubernetes, loops in quick succession wait to set their soft taints.
			limited := []string{"--kube-client-qps=5", "--kube-client-burst=10"}
			for name, flags := range map[string][]string{
				"scan-1s":  slices.Concat(limited, []string{"-v=1"}),
				"scan-10s": slices.Concat(limited, []string{"-v=4", "--scan-interval=10s"}),
				"idle":     {"-v=0", "--max-bulk-soft-taint-count=0"},
			} {
				flags = append(flags, "--scale-down-unneeded-time=24h")
				inTree := loopTime(b, c, f.inTree(flags...))
				ours := loopTime(b, c, cluster.Autoscaler{Address: f.socket, Args: flags})
				b.ReportMetric(inTree, name+"-in-tree-s")
				b.ReportMetric(ours, name+"-s")
				b.ReportMetric(ours/inTree, name+"-x")
			}
			b.ReportMetric(f.shim.PeakMiB(b), "peak-MiB")
		})
	}
}

// loopTime is the mean of some loops, in seconds, after those that fill the caches.
func loopTime(b *testing.B, c *cluster.Cluster, a cluster.Autoscaler) float64 {
	const warmUp, measured = 3, 4
	autoscaler := c.StartAutoscaler(b, a)
	defer autoscaler.Kill()
	await := func(atLeast int) (loops int, took time.Duration) {
		autoscaler.Await(b, func() (err error) {
			time.Sleep(time.Second) // A scrape has its cost.
			if loops, took, err = autoscaler.Loops(); err == nil && loops < atLeast {
				err = fmt.Errorf("it has finished %d of %d loops", loops, atLeast)
			}
			return err
		})
		return loops, took
	}
	loopsBefore, tookBefore := await(warmUp)
	loops, took := await(loopsBefore + measured)
	return (took - tookBefore).Seconds() / float64(loops-loopsBefore)
}

// BenchmarkFallback reports the time from the first increase until that of the last group,
// with the default scan interval and a cloud that answers in a second.
func BenchmarkFallback(b *testing.B) {
	soldOut, works := sim.Launch{Outcome: sim.StockOut, Delay: time.Second}, sim.Launch{Delay: time.Second}
	quota := armsim.Refusal{Status: http.StatusConflict, Code: "OperationNotAllowed", Message: "The core quota would be exceeded."}
	for _, name := range []string{"aws", "aws-one", "aws-again", "azure", "azure-quota", "aws-in-tree", "ten-healthy", "ten-healthy-in-tree"} {
		b.Run(name, func(b *testing.B) {
			f, c := newRealFleet(b)
			if strings.HasPrefix(name, "azure") {
				f.cloud = rig.NewAzure()
			}
			if strings.HasPrefix(name, "ten-healthy") {
				for i := range 10 {
					pool := map[string]string{"pool": strconv.Itoa(i)}
					f.addGroups(1, sim.GroupSpec{Launch: works, Labels: pool})
					c.AddPods(b, 1, pool)
				}
			} else {
				failing := 5
				if name == "aws-one" {
					failing = 1
				}
				f.addGroups(failing, sim.GroupSpec{Launch: soldOut})
				f.addGroups(1, sim.GroupSpec{Launch: works})
				c.AddPods(b, 1, nil)
			}
			if azure, ok := f.cloud.(*rig.Azure); ok && name == "azure-quota" {
				for _, group := range f.groups[:5] {
					azure.RefuseGrowth(group, 0, quota)
				}
			}
			if aws, ok := f.cloud.(*rig.AWS); ok && name == "aws-again" {
				then := time.Now().Add(-time.Hour)
				aws.AddActivity(f.groups[0], awssim.Activity{
					Description: "Launching a new EC2 instance", Started: then, Ended: then, Status: "Failed", Message: "InsufficientInstanceCapacity",
				})
			}
			f.start()
			if name == "aws-again" {
				time.Sleep(2 * time.Second) // The cloud's record is read a moment after the start.
			}
			c.Prefer(b, f.groups...)
			a := cluster.Autoscaler{Address: f.socket, Args: []string{"--expander=priority", "--scan-interval=10s"}}
			if strings.HasSuffix(name, "in-tree") {
				a = f.inTree(a.Args...)
			}
			b.ReportMetric(untilAsked(b, c.StartAutoscaler(b, a), f.groups[len(f.groups)-1]).Seconds(), "s")
		})
	}
}

func untilAsked(b *testing.B, autoscaler *cluster.Process, last string) time.Duration {
	const asks, giveUpAfter = "Scale-up: setting group ", 10 * time.Minute
	var first time.Time
	for started := time.Now(); time.Since(started) < giveUpAfter; time.Sleep(20 * time.Millisecond) {
		autoscaler.MustRun(b)
		for _, line := range autoscaler.NewLines(b) {
			if strings.Contains(line, asks) {
				first = cmp.Or(first, time.Now())
			}
			if strings.Contains(line, asks+last) {
				return time.Since(first)
			}
		}
	}
	b.Fatalf("%s was not asked within %v", last, giveUpAfter)
	return 0
}
