package bench

import (
	"path"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// jobs is how many pods want to run, in each step of the day. The last steps let every idle node go.
var jobs = []int{12, 14, 10, 8, 6, 6, 9, 13, 9, 5, 3, 3, 3, 3, 3, 3}

const (
	// In each step but the last few, AWS replaces one machine launch-first.
	dayStep, replacementLasts, quietSteps = 30 * time.Second, 15 * time.Second, 3
	dayBoot                               = 5 * time.Second
)

// BenchmarkOrdinaryDayAgainstInTree plays one script, with no failure in it, on either provider.
// It runs in real time, so the day lasts eight minutes and the autoscaler's timers are short.
func BenchmarkOrdinaryDayAgainstInTree(b *testing.B) {
	flags := []string{"--scan-interval=5s", "--scale-down-unneeded-time=1m", "--scale-down-delay-after-add=30s"}
	for _, provider := range []string{"in-tree", "scaleshim"} {
		b.Run(provider, func(b *testing.B) {
			f, c := newRealFleet(b)
			f.addGroups(1, sim.GroupSpec{Running: jobs[0], Launch: sim.Launch{Delay: 2 * time.Second}})
			d := &day{b: b, cluster: c, aws: f.cloud.(*rig.AWS), group: f.groups[0], nodes: map[string]bool{}}
			d.tend()
			d.setJobs(jobs[0])
			if provider == "in-tree" {
				f.listen()
				d.play(f.inTree(flags...))
			} else {
				f.start()
				d.play(cluster.Autoscaler{Address: f.socket, Args: flags})
			}
			d.report()
		})
	}
}

type day struct {
	b       *testing.B
	cluster *cluster.Cluster
	aws     *rig.AWS
	group   string
	pods    int
	// nodes has the names of the machines that have a Node now.
	nodes map[string]bool
	// idle is the time that machines have run without a pod, and waited the time that pods have had no machine.
	idle, waited time.Duration
}

func (d *day) play(a cluster.Autoscaler) {
	autoscaler := d.cluster.StartAutoscaler(d.b, a)
	autoscaler.AwaitLog(d.b, cluster.LoopStart)
	began := time.Now()
	for step, pods := range jobs {
		d.setJobs(pods)
		if working := d.aws.State(d.group).Working(); step < len(jobs)-quietSteps {
			d.aws.Replace(working[0].ProviderID, replacementLasts)
		}
		for end := began.Add(time.Duration(step+1) * dayStep); time.Now().Before(end); {
			autoscaler.MustRun(d.b)
			d.tick()
		}
	}
}

func (d *day) setJobs(pods int) {
	d.cluster.AddPods(d.b, max(0, pods-d.pods), nil)
	d.cluster.RemovePods(d.b, max(0, d.pods-pods))
	d.pods = pods
}

func (d *day) tick() {
	began := time.Now()
	d.tend()
	pending, machines := d.cluster.Pending(d.b), len(d.aws.State(d.group).Working())
	time.Sleep(time.Second)
	d.waited += time.Duration(pending) * time.Since(began)
	d.idle += time.Duration(machines-(d.pods-pending)) * time.Since(began)
}

// tend makes the Nodes follow the machines.
func (d *day) tend() {
	for _, m := range d.aws.State(d.group).Machines {
		name := path.Base(m.ProviderID)
		switch works := m.End == sim.Alive && time.Since(m.Launched) >= dayBoot; {
		case works && !d.nodes[name]:
			d.cluster.AddNode(d.b, cluster.Node{Name: name, ProviderID: m.ProviderID, Ready: true})
			d.nodes[name] = true
		case !works && d.nodes[name]:
			d.cluster.RemoveNode(d.b, name)
			delete(d.nodes, name)
		}
	}
}

func (d *day) report() {
	calls, lost := 0, 0
	for _, n := range d.aws.Calls() {
		calls += n
	}
	machines := d.aws.State(d.group).Machines
	for _, m := range machines {
		if m.End == sim.ScaledIn {
			lost++
		}
	}
	d.b.Logf("calls: %v", d.aws.Calls())
	d.b.ReportMetric(d.idle.Minutes(), "idle-machine-minutes")
	d.b.ReportMetric(d.waited.Minutes(), "pending-pod-minutes")
	d.b.ReportMetric(float64(calls), "cloud-calls")
	d.b.ReportMetric(float64(len(machines)-jobs[0]), "launches")
	d.b.ReportMetric(float64(lost), "machines-lost")
}
