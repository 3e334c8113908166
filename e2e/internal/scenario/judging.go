package scenario

import (
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// In these stories, true facts about a group or a machine invite a wrong conclusion.

const extensionError = "VMExtensionProvisioningError"

func extensionFails(r *run) {
	r.begin(sim.GroupSpec{})
	r.azure().FailExtension(First, "monitor")
	// The operation's failure is known before the machine is.
	r.Cloud.SetFaults(sim.Faults{ListingLag: r.Timing.Boot / 2})
	r.addPods(1)
	r.settle()
	r.wantNoBackoff()
	r.wantMachines(1)
	r.wantDeleted()
}

func extensionFailsForGood(r *run) {
	r.boot = func(int) boot { return boot{never: true} }
	r.begin(sim.GroupSpec{})
	r.azure().FailExtension(First, "monitor")
	r.addPods(1)
	r.wantFallbackAtM(r.awaitWrite(), extensionError)
	r.settle()
	r.awaitSize(0)
}

func bootstrapFails(r *run) {
	r.boot = func(int) boot { return boot{never: true} }
	r.begin(sim.GroupSpec{})
	r.azure().FailExtension(First, "vmssCSE")
	r.addPods(1)
	r.failed = r.awaitWrite()
	r.wantReason(r.wantFallback(r.failed.Add(r.facts().notice)), extensionError)
	r.settle()
	r.awaitSize(0)
}

// deselected has a pod come before any listing has shown the change.
func deselected(r *run) {
	r.begin(sim.GroupSpec{Running: 2})
	r.deselect()
	r.addPods(1)
	r.settle()
	r.wantDeleted()
	if writes := r.Cloud.State(First).Writes; len(writes) > 0 {
		r.t.Errorf("%s was resized: %v", First, writes)
	}
}

// deselectedWhileParking leaves two Nodes that would be deleted next.
func deselectedWhileParking(r *run) {
	r.beginToPark(2)
	r.deselect()
	r.azure().HoldDeallocations(First, false)
	r.watchFor(time.Minute)
	r.addPods(1)
	r.settle()
	r.wantStarted(0, 1)
	if n := r.countParked(); n > 0 {
		r.t.Errorf("%d Nodes were deleted", n)
	}
}

// deadGroup is at its maximum, with two old machines that have no Nodes.
func deadGroup(evidence func(*run)) func(*run) {
	return func(r *run) {
		r.boot = func(n int) boot { return boot{never: n < 2, joins: quickBoot} }
		r.setUp(sim.GroupSpec{Min: 1, Max: 2, Running: 2})
		evidence(r)
		r.World.AddPods(1, First)
		r.start()
		r.wantNotForeign()
		// The dead machines may cost a backoff.
		r.extraWait = 5 * time.Minute
		r.awaitPlaced()
	}
}

func sharesCluster(r *run) {
	r.tagCluster(First, "ours")
	r.giveSecondANode("ours")
}

func markedOwned(r *run) {
	r.editTags(First, func(tags map[string]string) { tags["scaleshim-owned"] = "true" })
}

func unknownAges(r *run) {
	r.setUp(sim.GroupSpec{})
	r.bootMachines(2)
	r.aws().Break("DescribeScalingActivities")
	r.restartBoth()
	r.awaitLoops(1)
	r.wantNotForeign()
	r.aws().Break()
	r.finishBoot(2)
}

func noProviderID(r *run) {
	r.boot = func(int) boot { return boot{joins: quickBoot, providerID: func(sim.Machine) string { return "" }} }
	r.begin(sim.GroupSpec{})
	r.addPods(1)
	r.watchUntil(r.awaitWrite().Add(max(r.m*5/4, instanceCacheAge)))
	r.settle()
	r.wantDeleted()
	r.wantMachines(1)
}

// noNewsOfPower has something happen to two parked machines that leaves them off.
func noNewsOfPower(happen func(*rig.Azure, string, time.Duration)) func(*run) {
	return func(r *run) {
		r.parkAllButOne(2)
		// A listing of the VMs falls within it.
		const lasts = 100 * time.Second
		for _, machine := range r.Cloud.State(First).Machines {
			if machine.Deallocated {
				happen(r.azure(), machine.ProviderID, lasts)
			}
		}
		for end := time.Now().Add(lasts); time.Now().Before(end); r.awaitLoops(1) {
			if target := r.World.Target(First); target != 1 {
				r.t.Fatalf("the target is %d, with one machine that runs", target)
			}
		}
		r.addPods(2)
		r.settle()
		r.wantStarted(2, 0)
	}
}

func joinsLoadBalancer(r *run) {
	r.withEmptyNodes(2)
	r.azure().JoinLoadBalancer(First)
	r.start()
	r.awaitParked(2)
	r.wantDeleted()
}

func (r *run) editTags(group string, edit func(map[string]string)) {
	if r.CloudName == "aws" {
		r.aws().Configure(group, func(s *awssim.Settings) { edit(s.Tags) })
	} else {
		r.azure().Configure(group, func(m *armsim.Model) { edit(m.Tags) })
	}
}

func (r *run) deselect() {
	r.note("test", "removes the discovery tag of %s", First)
	r.editTags(First, func(tags map[string]string) {
		delete(tags, awssim.DiscoveryTag)
		delete(tags, armsim.DiscoveryTag)
	})
}

func (r *run) tagCluster(group, cluster string) {
	r.editTags(group, func(tags map[string]string) {
		if r.CloudName == "aws" {
			tags["kubernetes.io/cluster/"+cluster] = "owned"
		} else {
			tags["cluster-autoscaler-name"] = cluster
		}
	})
}

// giveSecondANode gives it a busy one, and a cluster's tag.
func (r *run) giveSecondANode(cluster string) {
	r.tagCluster(Second, cluster)
	r.Cloud.SetDesired(Second, 1)
	r.World.AddPods(1, Second)
	r.awaitPlaced()
}

func (r *run) wantNotForeign() {
	r.t.Helper()
	for _, finding := range r.World.Findings(First) {
		if strings.Contains(finding.GetProblem(), "another cluster") {
			r.t.Errorf("there is the finding: %s", finding.GetProblem())
		}
	}
}
