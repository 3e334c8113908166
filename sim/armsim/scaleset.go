package armsim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/sim"
)

// scaleSet is the truth about one set. Its Sim's lock guards it.
type scaleSet struct {
	sim            *Sim
	name, uniqueID string
	flexible       bool
	created        time.Time
	model          Model
	maxSurge       bool
	capacity       int
	version        int // the ETag

	vms     []*vm // those still listed
	history []*vm
	writes  []sim.Write

	launch sim.Launch
	// pending holds the time at which each launch under way will be decided.
	pending []time.Time
	// silent counts launches that came to nothing, and yet may be revived.
	silent int
	// running is the operation in progress. There is at most one, since each
	// preempts the last and takes over its work.
	running *operation
	failed  bool      // the last operation did
	settled time.Time // when it ended, or zero

	standbyTaken                               int
	stockOutCode                               string
	ceiling                                    int
	aboveCeiling                               *Refusal
	extensionFailure                           *wireError
	race, refuseForce, preemptDelete, reuseIDs bool
	holdDeallocations                          bool
}

type vm struct {
	instanceID       string // what a delete names it by
	number           int
	name, id, vmID   string
	providerID       string
	zone, power      string
	created, changed time.Time
	failure          *wireError
	neverRan         bool
	standby          bool
	// waited is how long it had been in a standby pool when it joined the set.
	waited time.Duration
	// takenBack says that it vanishes at readyAt.
	takenBack                 bool
	computerName, size, image string
	// outdated says that the set's model has changed since, and protected that
	// protectFromScaleSetActions is set.
	outdated, protected bool
	move                move
	parks, starts       []time.Time
	// updatingUntil is for a VM that overprovisioning kept, which shows as Updating
	// for a while after the operation has succeeded.
	updatingUntil    time.Time
	powerHiddenUntil time.Time

	// These are zero unless the event is still to come.
	readyAt, surplusUntil, goneAt time.Time

	end           sim.End
	ended         time.Time
	owesDecrement bool
	decrements    int
}

// counts says whether the VM fills a place in the capacity.
func (v *vm) counts() bool { return v.end == sim.Alive && v.surplusUntil.IsZero() }

type operation struct {
	id             string
	set            *scaleSet
	started, ended time.Time
	status         string
	err            *wireError
	// deleting are the VMs whose end the operation waits for.
	deleting []*vm
	// rollBack is by how much the capacity falls when the operation ends.
	rollBack int
	// action is its name in the activity log.
	action string
}

func providerPath(resourceGroup string) string {
	return "/subscriptions/" + SubscriptionID + "/resourceGroups/" + resourceGroup + "/providers/Microsoft.Compute"
}

func (set *scaleSet) id() string {
	return providerPath(set.sim.resourceGroup) + "/virtualMachineScaleSets/" + set.name
}

func (set *scaleSet) counted() []*vm {
	return slices.DeleteFunc(slices.Clone(set.vms), func(v *vm) bool { return !v.counts() })
}

func (set *scaleSet) addVM(now time.Time) *vm {
	v := &vm{number: len(set.history), vmID: set.sim.newID(), power: running, size: set.model.Size, image: set.model.Image, created: now, changed: now}
	if set.reuseIDs {
		v.number = 0
		for slices.ContainsFunc(set.vms, func(other *vm) bool { return other.number == v.number }) {
			v.number++
		}
	}
	v.instanceID = strconv.Itoa(v.number)
	v.name = set.name + "_" + v.instanceID
	v.computerName = fmt.Sprintf("%s%06s", set.name, strings.ToUpper(strconv.FormatInt(int64(v.number), 36)))
	path := "/virtualMachineScaleSets/" + set.name + "/virtualMachines/" + v.instanceID
	if set.flexible {
		v.name = set.name + "_" + v.vmID[:8]
		v.instanceID, path = v.name, "/virtualMachines/"+v.name
	}
	v.id = providerPath(strings.ToUpper(set.sim.resourceGroup)) + path
	v.providerID = "azure://" + providerPath(strings.ToLower(set.sim.resourceGroup)) + path
	if zones := set.model.Zones; len(zones) > 0 {
		v.zone = zones[v.number%len(zones)]
	}
	if boot := set.sim.options.BootTime; boot > 0 {
		v.readyAt = now.Add(boot)
	}
	set.vms = append(set.vms, v)
	set.history = append(set.history, v)
	return v
}

// begin starts an operation, which preempts the one in progress.
func (set *scaleSet) begin(now time.Time) *operation {
	op := set.newOperation(now)
	if old := set.running; old != nil {
		op.err, op.rollBack = old.err, old.rollBack
		old.preempt(now)
		if set.sim.options.DropPreempted {
			set.dropMoves()
		}
	}
	set.running = op
	set.version++
	return op
}

func (set *scaleSet) newOperation(now time.Time) *operation {
	op := &operation{id: set.sim.newID(), set: set, started: now, status: "InProgress", action: "write"}
	set.sim.operations[op.id] = op
	return op
}

func (op *operation) preempt(now time.Time) {
	op.status, op.ended = "Canceled", now
	op.err = &wireError{Code: "OperationPreempted", Message: "A more recent operation took over from this one."}
}

// resize writes the capacity. Any victims end for the given reason.
func (set *scaleSet) resize(now time.Time, size int, end sim.End) *operation {
	op := set.begin(now)
	change := size - set.capacity
	if !set.flexible || !set.sim.options.DeltaWrites {
		change = set.shortfall(size)
		op.rollBack = 0 // what had failed is part of the shortfall
		for change < 0 && set.cancelLaunch() {
			change++
		}
		if size >= set.capacity {
			set.revive(now)
		}
	}
	set.capacity = size
	for ; change > 0; change-- {
		set.pending = append(set.pending, now.Add(set.launch.Delay))
	}
	for ; change < 0; change++ {
		if victim := set.victim(); victim != nil {
			set.remove(now, victim, end)
			op.deleting = append(op.deleting, victim)
		} else {
			set.cancelLaunch()
		}
	}
	return op
}

// shortfall is how many launches a capacity calls for, or if negative how many
// launches and VMs it has no room for.
func (set *scaleSet) shortfall(size int) int {
	have := len(set.counted()) + len(set.pending) + set.silent
	if size <= have {
		return size - have
	}
	for _, v := range set.vms {
		if v.owesDecrement {
			have++
		}
	}
	return max(size-have, 0)
}

func (set *scaleSet) cancelLaunch() bool {
	switch {
	case set.silent > 0:
		set.silent--
	case len(set.pending) > 0:
		set.pending = set.pending[:len(set.pending)-1]
	default:
		return false
	}
	return true
}

func (set *scaleSet) revive(now time.Time) {
	for ; set.silent > 0; set.silent-- {
		set.pending = append(set.pending, now.Add(set.launch.Delay))
	}
}

// victim follows the default scale-in policy: the fullest zone, then the
// highest ID. Whether a VM works plays no part. Azure does not say where a
// deallocated VM ranks, so it is assumed to go last.
func (set *scaleSet) victim() *vm {
	vms := set.counted()
	if len(vms) == 0 {
		return nil
	}
	if on := slices.DeleteFunc(slices.Clone(vms), (*vm).off); len(on) > 0 {
		vms = on
	}
	inZone := map[string]int{}
	for _, v := range vms {
		inZone[v.zone]++
	}
	return slices.MaxFunc(vms, func(a, b *vm) int {
		return cmp.Or(cmp.Compare(inZone[a.zone], inZone[b.zone]), cmp.Compare(a.number, b.number))
	})
}

func (set *scaleSet) remove(now time.Time, v *vm, end sim.End) {
	v.end, v.ended, v.changed = end, now, now
	if v.move.step == deallocating {
		v.power = stopped
	}
	v.move = move{}
	v.readyAt, v.surplusUntil, v.goneAt = time.Time{}, time.Time{}, now.Add(set.sim.options.DeleteTime)
}

// deleteVMs ends VMs by ID. Each lowers the capacity once, now or later.
func (set *scaleSet) deleteVMs(now time.Time, vms []*vm) *operation {
	op := set.begin(now)
	op.deleting, op.action = vms, "delete/action"
	for _, v := range vms {
		if v.end != sim.Alive {
			continue
		}
		v.owesDecrement = v.counts()
		set.remove(now, v, sim.Deleted)
		if !set.sim.options.LateDecrement {
			set.decrement(v)
		}
	}
	return op
}

func (set *scaleSet) decrement(v *vm) {
	if v.owesDecrement && set.capacity > len(set.counted())+len(set.pending)+set.silent {
		set.capacity--
		v.decrements++
	}
	v.owesDecrement = false
}
