package scenario_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// These stories need more machines, or more exact timing, than a real autoscaler allows.

const (
	pool       = "pool"
	rpcTimeout = 5 * time.Second
)

// onePool starts a group whose nodes are all busy.
func onePool(t *testing.T, cloud rig.Rig, spec sim.GroupSpec) *kubelets {
	spec.Name, spec.Max = pool, 2000
	cloud.AddGroup(spec)
	k := newKubelets(t, cloud, pool)
	k.SetPods(spec.Running, pool)
	return k
}

// growByOne returns as soon as the cloud has been written.
func (k *kubelets) growByOne() {
	k.t.Helper()
	before := len(k.cloud.State(pool).Writes)
	k.AddPods(1, pool)
	for limit := time.Now().Add(time.Minute); len(k.cloud.State(pool).Writes) == before; time.Sleep(time.Second) {
		if time.Now().After(limit) {
			k.t.Fatal("the group did not grow")
		}
	}
}

// increase is a request at this very moment, where the model's would wait for its next loop.
func (k *kubelets) increase(delta int32) {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(k.t.Context(), rpcTimeout)
	defer cancel()
	_, err := pb.NewCloudProviderClient(&k.link).NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: pool, Delta: delta})
	k.check(err)
}

func (k *kubelets) check(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatal(err)
	}
}

// want asserts the size, the launches so far, and that no write of ours has cost a machine.
func (k *kubelets) want(size, machines int) {
	k.t.Helper()
	state := k.cloud.State(pool)
	ran := 0
	for _, m := range state.Machines {
		if m.End == sim.ScaledIn {
			k.t.Errorf("%s was ended to meet a size of ours", m.ProviderID)
		}
		if !m.Failed {
			ran++
		}
	}
	if state.Desired != size || len(state.Working()) != size || ran != machines {
		k.t.Errorf("the size is %d, and %d of %d machines still work; want %d of %d, after the writes %v",
			state.Desired, len(state.Working()), ran, size, machines, state.Writes)
	}
	if n := k.cloud.Calls()["SetInstanceProtection"]; n > 0 {
		k.t.Errorf("%d calls set or cleared protection flags", n)
	}
}

// The default budget is five calls a second. e2e/bench has AWS throttle at that rate too.
func TestALargeScaleDownOnFewCallsBuysNothingBack(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		aws := rig.NewAWS()
		k := onePool(t, aws, sim.GroupSpec{Running: 1000})
		k.Start()
		k.growByOne()
		// The model would spend most of the test's time on asking about each Node in each loop.
		k.KillAutoscaler()
		client := k.shim.Dial()
		_, err := client.Refresh(t.Context(), &pb.RefreshRequest{})
		k.check(err)
		remove := func(node camodel.Node) error {
			ctx, cancel := context.WithTimeout(t.Context(), rpcTimeout)
			defer cancel()
			nodes := []*pb.ExternalGrpcNode{{Name: node.Name, ProviderID: node.ProviderID}}
			_, err := client.NodeGroupDeleteNodes(ctx, &pb.NodeGroupDeleteNodesRequest{Id: pool, Nodes: nodes})
			return err
		}
		// The autoscaler deletes ten Nodes at a time.
		for batch := range slices.Chunk(k.Nodes()[:200], 10) {
			var deletes errgroup.Group
			for _, node := range batch {
				deletes.Go(func() error { return remove(node) })
			}
			k.check(deletes.Wait())
		}
		time.Sleep(time.Minute)
		k.want(801, 1001)
	})
}

func TestAFlagThatIsSetAfterAnIncreaseStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aws := rig.NewAWS()
		k := onePool(t, aws, sim.GroupSpec{Running: 3})
		k.Start()
		k.growByOne()
		k.watchFor(45 * time.Second)
		aws.Protect(aws.State(pool).Machines[0].ProviderID, true)
		k.watchFor(5 * time.Minute)
		k.RemovePods(1)
		aws.SetDesired(pool, 3)
		k.watchFor(time.Minute)
		if m := aws.State(pool).Machines[0]; !m.Protected || m.End != sim.Alive {
			t.Errorf("the operator's machine is %+v", m)
		}
		k.want(3, 4)
	})
}

func TestAPodThatIsReplacedAfterAnIncreaseLeavesNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aws := rig.NewAWS()
		k := onePool(t, aws, sim.GroupSpec{Running: 9})
		k.Start()
		k.growByOne()
		k.watchFor(10 * time.Second)
		k.KillAutoscaler()
		k.KillShim()
		k.LoseFiles()
		k.Start()
		k.watchFor(10 * time.Minute)
		// The operator rotates the machines, and counts on AWS to end the oldest.
		for _, size := range []int{20, 10} {
			aws.SetDesired(pool, size)
			k.watchFor(3 * time.Minute)
		}
		for i, m := range aws.State(pool).Machines {
			if isOld := i < 10; isOld != (m.End != sim.Alive) {
				t.Errorf("machine %d is %+v", i, m)
			}
		}
		k.want(10, 20)
	})
}

func TestAnIncreaseOverAnOperatorsUnseenRaiseIsRepaired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aws := rig.NewAWS()
		k := onePool(t, aws, sim.GroupSpec{Running: 5})
		k.Start()
		k.watchFor(time.Minute + time.Second)
		aws.SetFaults(sim.Faults{StaleBy: 3 * time.Second})
		aws.SetDesired(pool, 12)
		time.Sleep(2 * time.Second)
		k.increase(1)
		if write := aws.State(pool).Writes[0]; write.From != 12 || write.To != 6 {
			t.Fatalf("the increase did not cross the operator's change: %+v", write)
		}
		k.watchFor(3 * time.Minute)
		k.want(12, 12)
	})
}

func TestOurOwnWriteIsAFloorForAStaleRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aws := rig.NewAWS()
		k := onePool(t, aws, sim.GroupSpec{Running: 4})
		k.Start()
		k.watchFor(time.Minute + time.Second)
		aws.SetFaults(sim.Faults{StaleBy: 10 * time.Second})
		aws.SetDesired(pool, 1)
		time.Sleep(4 * time.Second)
		k.increase(1) // Its read still shows 4.
		time.Sleep(7 * time.Second)
		k.increase(1) // Its read shows the 1.
		k.watchFor(3 * time.Minute)
		k.want(6, 6)
	})
}

// Each increase makes Azure fill the whole capacity, so what the stock-outs left must have gone by then.
func TestStockOutsThatAzureTakesBackDoNotAddUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		azure := rig.NewAzureWith(armsim.Options{TakesBack: true})
		k := onePool(t, azure, sim.GroupSpec{Launch: sim.Launch{Successes: 10, Outcome: sim.StockOut}, Desired: 10})
		k.watchFor(2 * time.Minute)
		// Other jobs run on the first machines, and the pool's pods cannot use those.
		const other = "other"
		for _, node := range k.Nodes() {
			k.RemoveNode(node.Name)
			k.AddNode(camodel.Node{Name: node.Name, ProviderID: node.ProviderID, Pool: other, Ready: true})
		}
		k.SetPods(10, other)
		k.config.UnneededTime = time.Second
		k.Start()

		// A node is scaled down every four minutes, which is less than the wait before a lowering.
		k.SetPods(20, pool)
		for jobs := 9; jobs >= 0; jobs-- {
			k.watchFor(4 * time.Minute)
			k.SetPods(jobs, other)
			if len(failedIncreases(azure.State(pool))) == 3 {
				k.SetPods(1, pool)
				azure.SetLaunch(pool, sim.Launch{})
			}
		}
		k.watchFor(5 * time.Minute)
		k.want(1, 11)
	})
}

// failedIncreases are the times at which Azure took VMs back.
func failedIncreases(state sim.State) (times []time.Time) {
	for _, m := range state.Machines {
		if m.Failed && m.End != sim.Alive {
			times = append(times, m.Ended)
		}
	}
	return slices.Compact(times)
}
