package vmss_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

const (
	deallocateAction = "Microsoft.Compute/virtualMachineScaleSets/deallocate/action"
	startAction      = "Microsoft.Compute/virtualMachineScaleSets/start/action"
)

// parking runs a test on a pool that parks, with some VMs running.
func parking(t *testing.T, options armsim.Options, running int, test func(*testing.T, *world)) {
	t.Helper()
	simulate(t, options, func(t *testing.T, w *world) {
		w.start(sim.GroupSpec{Name: pool, Max: 100, Running: running, Parks: true})
		test(t, w)
	})
}

func (w *world) parker() cloud.Parker { return w.backend.(cloud.Parker) }

// tryPark parks VMs by their places in a fresh reading.
func (w *world) tryPark(places ...int) []cloud.RemovalResult {
	read := w.read(cloud.Grow)
	var removals []cloud.Removal
	for _, i := range places {
		removals = append(removals, cloud.Removal{Machine: read.Machines[i]})
	}
	return w.parker().Park(w.t.Context(), read, removals)
}

func (w *world) park(places ...int) {
	w.t.Helper()
	for _, result := range w.tryPark(places...) {
		equal(w.t, "result of a park", result, cloud.RemovalResult{})
	}
}

// after polls once some time has passed.
func (w *world) after(wait time.Duration) cloud.Group {
	w.t.Helper()
	time.Sleep(wait)
	return w.read(cloud.Poll)
}

// wantPower takes a letter for each VM: Allocated, deallocating, Deallocated or Starting.
func wantPower(t *testing.T, group cloud.Group, want string) {
	t.Helper()
	got := ""
	for _, m := range group.Machines {
		got += string("AdDS"[m.Parking.Power])
	}
	equal(t, "power", got, want)
}

func TestAParkedVMStaysInTheSet(t *testing.T) {
	parking(t, armsim.Options{}, 3, func(t *testing.T, w *world) {
		began := time.Now()
		w.park(0, 2)
		group := w.after(10 * time.Second)
		wantPower(t, group, "dAd")
		equal(t, "changed, while it runs", group.Machines[0].Parking.Changed.Equal(group.Now), true)
		equal(t, "shrinkable", w.read(cloud.Shrink).Shrinkable, false)

		group = w.after(time.Minute)
		wantPower(t, group, "DAD")
		m := group.Machines[2]
		equal(t, "changed", m.Parking.Changed.Sub(began), 40*time.Second)
		equal(t, "state", m.State, cloud.Stopped)
		equal(t, "Node", m.NodeName, w.State(pool).Machines[2].NodeName)
		equal(t, "dropped", m.DeleteDropped, false)
		equal(t, "desired", group.Desired, 3)
		equal(t, "findings", len(group.Findings), 0)
		equal(t, "shrinkable", w.read(cloud.Shrink).Shrinkable, true)

		w.SetPower(w.vm(1), "stopped")
		group = w.after(0)
		wantPower(t, group, "DAD")
		wantFinding(t, group.Findings, cloud.Warning, "some VMs are stopped")
	})
}

func TestANewVMIsNotStarting(t *testing.T) {
	parking(t, armsim.Options{BootTime: time.Minute}, 0, func(t *testing.T, w *world) {
		w.grow(1)
		wantPower(t, w.after(time.Second), "A")
	})
}

func TestOutdatedAndExemptVMs(t *testing.T) {
	parking(t, armsim.Options{}, 1, func(t *testing.T, w *world) {
		equal(t, "outdated at first", w.after(0).Machines[0].Parking.Outdated, false)
		w.JoinLoadBalancer(pool)
		equal(t, "outdated by the network alone", w.after(0).Machines[0].Parking.Outdated, false)
		w.ChangeModel(pool)
		w.grow(1)
		machines := w.after(time.Second).Machines
		equal(t, "on the old model", machines[0].Parking.Outdated, true)
		equal(t, "on the new model", machines[1].Parking.Outdated, false)
		for size, want := range map[string]bool{"Standard_D4s_v5": true, "STANDARD_D2S_V5": false, "Mix": false} {
			w.Configure(pool, func(m *armsim.Model) { m.Size = size })
			equal(t, "outdated in a set of "+size, w.after(0).Machines[1].Parking.Outdated, want)
		}

		w.ProtectVM(w.vm(0))
		equal(t, "exempt", w.after(0).Machines[0].Parking.Exempt, true)
		results := w.tryPark(0, 1)
		wantError(t, results[0].Err, cloud.ErrRefused, "protected")
		equal(t, "the other result", results[1], cloud.RemovalResult{})
	})
}

func TestNoRequestNamesNoVM(t *testing.T) {
	parking(t, armsim.Options{}, 2, func(t *testing.T, w *world) {
		read, abandoned := w.read(cloud.Grow), make(chan struct{})
		close(abandoned)
		gone := cloud.Machine{ProviderID: read.Machines[1].ProviderID, UID: "an earlier VM's"}
		deleting := read
		deleting.Parks = false
		calls := w.callsDuring(func() {
			equal(t, "results", len(w.parker().Park(t.Context(), read, nil)), 0)
			results := w.parker().Park(t.Context(), read, []cloud.Removal{{Machine: read.Machines[0], Abandoned: abandoned}, {Machine: gone}})
			wantError(t, results[0].Err, nil, "canceled")
			wantError(t, results[1].Err, cloud.ErrNotFound)
			wantError(t, w.parker().Park(t.Context(), deleting, []cloud.Removal{{Machine: read.Machines[0]}})[0].Err, cloud.ErrUnsupported)
			equal(t, "starting nothing", w.parker().Start(t.Context(), read, nil), nil)
			wantError(t, w.parker().Start(t.Context(), read, []cloud.Machine{gone}), cloud.ErrConflict)
			wantError(t, w.parker().Start(t.Context(), deleting, read.Machines), cloud.ErrUnsupported)
		})
		equal(t, "kinds of call", len(calls), 0)
	})
}

func TestAVMThatLeavesDoesNotSpoilAPark(t *testing.T) {
	parking(t, armsim.Options{}, 3, func(t *testing.T, w *world) {
		read := w.read(cloud.Grow)
		w.Evict(w.vm(0))
		results := w.parker().Park(t.Context(), read, []cloud.Removal{{Machine: read.Machines[0]}, {Machine: read.Machines[1]}})
		wantError(t, results[0].Err, cloud.ErrNotFound)
		equal(t, "the other result", results[1], cloud.RemovalResult{})
		wantPower(t, w.after(time.Minute), "DA")
	})
}

func TestRefusedParks(t *testing.T) {
	parking(t, armsim.Options{}, 14, func(t *testing.T, w *world) {
		w.Deny(deallocateAction)
		wantError(t, w.tryPark(0)[0].Err, cloud.ErrDenied, deallocateAction, pool)
		w.Deny()
		for i := range 12 {
			w.park(i)
		}
		wantError(t, w.tryPark(12)[0].Err, cloud.ErrThrottled)
		time.Sleep(16 * time.Second)
		w.park(12)
		group := w.after(time.Minute)
		wantPower(t, group, "DDDDDDDDDDDDDA")
		equal(t, "dropped, though a later park finished the job", group.Machines[0].DeleteDropped, false)
	})
}

func TestAParkWhoseReplyIsLostIsNotSentAgain(t *testing.T) {
	parking(t, armsim.Options{}, 1, func(t *testing.T, w *world) {
		w.SetFaults(sim.Faults{LostReplies: 1})
		wantError(t, w.tryPark(0)[0].Err, cloud.ErrAmbiguous)
		wantPower(t, w.after(time.Minute), "D")
		equal(t, "requests", w.Calls()["DeallocateInstances"], 1)
	})
}

func TestADroppedParkShowsHoweverLongTheSetIsBusy(t *testing.T) {
	parking(t, armsim.Options{DropPreempted: true, DeallocateTime: 4 * time.Minute}, 2, func(t *testing.T, w *world) {
		w.park(0)
		w.park(1)
		equal(t, "dropped, while the set is busy", w.after(3 * time.Minute).Machines[0].DeleteDropped, false)
		group := w.after(2 * time.Minute)
		wantPower(t, group, "AD")
		equal(t, "dropped", group.Machines[0].DeleteDropped, true)
		equal(t, "the other is dropped", group.Machines[1].DeleteDropped, false)
		w.park(0)
		equal(t, "dropped, after another park", w.after(0).Machines[0].DeleteDropped, false)
	})
}

func TestAVMThatIsStartedAgainWasNotDropped(t *testing.T) {
	parking(t, armsim.Options{}, 2, func(t *testing.T, w *world) {
		w.park(0)
		w.park(1)
		w.after(41 * time.Second)
		w.StartVM(w.vm(0))
		group := w.after(11 * time.Second)
		wantPower(t, group, "AD")
		equal(t, "dropped", group.Machines[0].DeleteDropped, false)
	})
}

func TestTheEndOfOurParkIsNotAStart(t *testing.T) {
	parking(t, armsim.Options{}, 1, func(t *testing.T, w *world) {
		w.park(0)
		w.meddle("GET virtualMachines$", w.rewrite("PowerState/deallocating", "PowerState/deallocated"))
		wantPower(t, w.after(time.Second), "d")
		w.meddle("GET virtualMachines$", w.rewrite(`"Succeeded"`, `"Updating"`))
		wantPower(t, w.after(time.Minute), "d")
	})
}

func TestAParkThatFailsIsDropped(t *testing.T) {
	parking(t, armsim.Options{DropPreempted: true}, 1, func(t *testing.T, w *world) {
		w.park(0)
		w.SetDesired(pool, 1)
		w.meddle("operations", answer(http.StatusOK, `{"status":"Failed","error":{"code":"InternalOperationError"}}`))
		group := w.after(time.Second)
		equal(t, "dropped", group.Machines[0].DeleteDropped, true)
		equal(t, "the group's failure", group.Failure, nil)
	})
}

func TestListSeesAnotherWritersPowerChangesWithinAMinute(t *testing.T) {
	parking(t, armsim.Options{}, 1, func(t *testing.T, w *world) {
		w.DeallocateVM(w.vm(0))
		time.Sleep(30 * time.Second)
		equal(t, "listings of VMs, so soon", w.callsDuring(func() { w.list() })["ListScaleSetVMs"], 0)
		time.Sleep(30 * time.Second)
		wantPower(t, w.list()[0].Group, "D")
	})
}
