package vmss

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

const (
	// deleteAttempts leaves room for a refused force, a VM that has gone and a throttle.
	deleteAttempts = 4
	// droppedFor is how long readings report a delete that Azure has dropped.
	droppedFor = 90 * time.Second
	// maxOpenDeletes bounds the polls that a run of single deletes or parks causes.
	maxOpenDeletes = 4
)

// deletion is one batch of VMs to delete or to deallocate, on its way to Azure.
type deletion struct {
	*backend
	api      armapi.API
	set      *scaleSet
	read     cloud.Group
	removals []cloud.Removal
	results  []cloud.RemovalResult
	// pending indexes the removals that have no result yet.
	pending []int
	force   bool
}

// Delete implements cloud.Backend. No result is Lowered: Azure lowers the capacity
// in its own time.
func (b *backend) Delete(ctx context.Context, group cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	d := b.newDeletion(armapi.DeleteVMsAPI, group, removals)
	d.force = b.config.ForceDelete
	return d.settle(ctx, "deleting from")
}

func (b *backend) newDeletion(a armapi.API, group cloud.Group, removals []cloud.Removal) *deletion {
	d := &deletion{backend: b, api: a, read: group, removals: removals, results: make([]cloud.RemovalResult, len(removals))}
	for i := range removals {
		d.pending = append(d.pending, i)
	}
	return d
}

// settle gives every removal its result. doing starts the text of an error.
func (d *deletion) settle(ctx context.Context, doing string) []cloud.RemovalResult {
	var err error
	if d.set, err = d.served(d.read.ID); err == nil {
		err = d.run(ctx)
	}
	if err != nil {
		d.drop(fmt.Errorf("%s scale set %q: %w", doing, d.read.ID, err), func(cloud.Removal) bool { return true })
	}
	return d.results
}

// drop settles some of the pending removals with an error.
func (d *deletion) drop(err error, match func(cloud.Removal) bool) {
	d.pending = slices.DeleteFunc(d.pending, func(i int) bool {
		if match(d.removals[i]) {
			d.results[i].Err = err
		}
		return d.results[i].Err != nil
	})
}

// dropGone settles the removals whose VMs are not live among the machines. An
// instance ID alone may by now be another VM's.
func (d *deletion) dropGone(machines []cloud.Machine) {
	live := liveAmong(machines)
	d.drop(fmt.Errorf("the VM has left scale set %q: %w", d.read.ID, cloud.ErrNotFound),
		func(r cloud.Removal) bool { return !live[identify(r.Machine)] })
}

func liveAmong(machines []cloud.Machine) map[identity]bool {
	live := make(map[identity]bool, len(machines))
	for _, m := range machines {
		live[identify(m)] = isLive(m)
	}
	return live
}

// run returns the result of the removals that are still pending afterwards.
func (d *deletion) run(ctx context.Context) (err error) {
	d.dropGone(d.read.Machines)
	what := armapi.Call{API: d.api, Set: d.set.name}
	for range deleteAttempts {
		if err := d.client.Pacer.Admit(ctx, what); err != nil {
			return err
		}
		d.drop(context.Canceled, func(r cloud.Removal) bool { return !r.Wanted() })
		if len(d.pending) == 0 {
			return nil // Azure's batch operations take an empty list to mean every VM.
		}
		if err = d.send(ctx, what); err == nil || !d.canRetry(ctx, what, err) {
			break
		}
	}
	return err
}

func (d *deletion) send(ctx context.Context, what armapi.Call) error {
	var machines []cloud.Machine
	for _, i := range d.pending {
		machines = append(machines, d.removals[i].Machine)
	}
	if d.api == armapi.DeallocateAPI {
		return d.deallocate(ctx, what, machines)
	}
	ids := armcompute.VirtualMachineScaleSetVMInstanceRequiredIDs{InstanceIDs: instanceIDs(machines)}
	var options armcompute.VirtualMachineScaleSetsClientBeginDeleteInstancesOptions
	if d.force {
		options.ForceDeletion = new(true)
	}
	header, err := d.client.Write(ctx, what, func(ctx context.Context) error {
		_, err := d.client.Sets.BeginDeleteInstances(ctx, d.config.ResourceGroup, d.set.name, ids, &options)
		return err
	})
	if err == nil || errors.Is(err, cloud.ErrAmbiguous) {
		op := d.newOperation(d.read, header)
		op.machines = machines
		d.set.addDelete(op)
	}
	return err
}

// canRetry reports whether a refusal is one that another attempt can get past.
func (d *deletion) canRetry(ctx context.Context, what armapi.Call, err error) bool {
	reply, ok := errors.AsType[*armapi.ReplyError](err)
	switch {
	case !ok || !reply.Conclusive():
		return false
	case errors.Is(err, cloud.ErrThrottled):
		return d.client.BrieflyThrottled(what, err)
	case d.force && reply.Body.Code == "OperationNotAllowed":
		d.force = false // Isolated sizes and dedicated hosts take only ordinary deletes.
		return true
	case !reply.NamesUnknownVM():
		return false
	}
	// One VM that has gone since the read spoils the batch, and Azure does not
	// promise that the others were left alone.
	vms, err := d.client.ListVMs(ctx, d.set.snapshot().resource)
	if err != nil {
		return false
	}
	before := len(d.pending)
	d.dropGone(machinesOf(vms, nil, nil))
	return len(d.pending) < before
}

func (set *scaleSet) addDelete(op *operation) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.deletes = append(set.deletes, op)
	stopPollingOldest(set.deletes)
	// From now on DeleteDropped is about this delete, and not about an earlier park.
	for _, m := range op.machines {
		if id := identify(m); set.moves[id].op != nil && !set.moves[id].op.isStart() {
			delete(set.moves, id)
		}
	}
}

// stopPollingOldest saves polls: each operation takes over from the last.
func stopPollingOldest(ops []*operation) {
	for _, old := range ops[:max(0, len(ops)-maxOpenDeletes)] {
		old.canceled, old.link = old.canceled || old.link != "", ""
	}
}

func (op *operation) recentlyDropped() bool {
	return op.canceled && time.Since(op.accepted) < droppedFor
}

// markDropped returns the snapshot's machines, with those marked whose last delete
// Azure dropped for a later operation. It waits for the set to be idle, since that
// operation may well finish the job. It needs set.mu.
func (set *scaleSet) markDropped(s snapshot) []cloud.Machine {
	if s.resource.Busy() || !slices.ContainsFunc(set.deletes, (*operation).recentlyDropped) {
		return s.machines
	}
	dropped := make(map[identity]bool)
	for _, op := range set.deletes {
		for _, m := range op.machines {
			dropped[identify(m)] = op.recentlyDropped() && op.ticket < s.resource.Ticket && m.UID != ""
		}
	}
	machines := slices.Clone(s.machines)
	for i, m := range machines {
		machines[i].DeleteDropped = isLive(m) && dropped[identify(m)]
	}
	return machines
}
