package vmss

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	// deleteAttempts leaves room for a refused force, a VM that has gone and a throttle.
	deleteAttempts = 4
	// resendWithin is how long after accepting a delete Azure may cancel it and have
	// it sent again. Later, the node may have been put back to work.
	resendWithin = 90 * time.Second
	// maxOpenDeletes bounds the polls that a run of single deletes causes.
	maxOpenDeletes = 4
)

// deletion is one batch on its way to Azure.
type deletion struct {
	*backend
	set      *scaleSet
	read     cloud.Group
	removals []cloud.Removal
	results  []cloud.RemovalResult
	// pending indexes the removals that have no result yet.
	pending []int
	force   bool
	resent  bool
}

// Delete implements cloud.Backend. No result is Lowered: Azure lowers the capacity
// in its own time.
func (b *backend) Delete(ctx context.Context, group cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	d := b.newDeletion(group, removals)
	var err error
	if d.set, err = b.served(group.ID); err == nil {
		err = d.run(ctx)
	}
	if err != nil {
		d.drop(fmt.Errorf("deleting from scale set %q: %w", group.ID, err), func(cloud.Removal) bool { return true })
	}
	return d.results
}

func (b *backend) newDeletion(group cloud.Group, removals []cloud.Removal) *deletion {
	d := &deletion{
		backend: b, read: group, removals: removals,
		results: make([]cloud.RemovalResult, len(removals)), force: b.config.forceDelete,
	}
	for i := range removals {
		d.pending = append(d.pending, i)
	}
	return d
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
	live := make(map[identity]bool, len(machines))
	for _, m := range machines {
		live[identify(m)] = isLive(m)
	}
	d.drop(fmt.Errorf("the VM has left scale set %q: %w", d.read.ID, cloud.ErrNotFound),
		func(r cloud.Removal) bool { return !live[identify(r.Machine)] })
}

// run returns the result of the removals that are still pending afterwards.
func (d *deletion) run(ctx context.Context) (err error) {
	d.dropGone(d.read.Machines)
	what := call{deleteVMsAPI, d.set.name}
	for range deleteAttempts {
		if err := d.client.pacer.admit(ctx, what); err != nil {
			return err
		}
		d.drop(context.Canceled, func(r cloud.Removal) bool { return !r.Wanted() })
		if len(d.pending) == 0 {
			return nil // Azure's batch operations take an empty list to mean every VM.
		}
		if err = d.send(ctx, what); err == nil || !d.mend(ctx, what, err) {
			break
		}
	}
	return err
}

func (d *deletion) send(ctx context.Context, what call) error {
	var (
		ids      armcompute.VirtualMachineScaleSetVMInstanceRequiredIDs
		options  armcompute.VirtualMachineScaleSetsClientBeginDeleteInstancesOptions
		machines []cloud.Machine
	)
	for _, i := range d.pending {
		machines = append(machines, d.removals[i].Machine)
		ids.InstanceIDs = append(ids.InstanceIDs, new(instanceID(d.removals[i].Machine)))
	}
	if d.force {
		options.ForceDeletion = new(true)
	}
	header, err := d.client.write(ctx, what, func(ctx context.Context) error {
		_, err := d.client.sets.BeginDeleteInstances(ctx, d.config.resourceGroup, d.set.name, ids, &options)
		return err
	})
	if err == nil || errors.Is(err, cloud.ErrAmbiguous) {
		op := d.newOperation(d.read, header)
		op.machines, op.resent = machines, d.resent
		d.set.addDelete(op)
	}
	return err
}

// mend reports whether a refusal is one that another attempt can get past.
func (d *deletion) mend(ctx context.Context, what call, err error) bool {
	reply, ok := errors.AsType[*replyError](err)
	switch {
	case !ok || !reply.conclusive():
		return false
	case errors.Is(err, cloud.ErrThrottled):
		return d.client.brieflyThrottled(what, err)
	case d.force && reply.body.Code == "OperationNotAllowed":
		d.force = false // Isolated sizes and dedicated hosts take only ordinary deletes.
		return true
	case reply.body.Code != "InvalidParameter" || !strings.EqualFold(reply.body.Target, "instanceIds"):
		return false
	}
	// One VM that has gone since the read spoils the batch, and Azure does not
	// promise that the others were left alone.
	vms, err := d.client.listVMs(ctx, d.set.snapshot().resource)
	if err != nil {
		return false
	}
	before := len(d.pending)
	d.dropGone(machinesOf(vms, nil))
	return len(d.pending) < before
}

func (set *scaleSet) addDelete(op *operation) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.deletes = append(set.deletes, op)
	// Each operation takes over from the last, so the older ones are not worth a poll.
	for _, old := range set.deletes[:max(0, len(set.deletes)-maxOpenDeletes)] {
		old.canceled, old.link = old.canceled || old.link != "", ""
	}
}

func (op *operation) mayResend() bool {
	return op.canceled && !op.resent && time.Since(op.accepted) < resendWithin
}

// resendCanceled gives one more try to deletes that Azure accepted and then dropped
// for a later operation. The autoscaler has been told that they succeeded, and
// would leave the drained nodes tainted for good.
func (b *backend) resendCanceled(ctx context.Context, set *scaleSet, s snapshot) {
	removals := set.claimCanceled(s)
	if len(removals) == 0 {
		return
	}
	d := b.newDeletion(cloud.Group{ID: set.name, Machines: s.machines, Now: s.resource.date}, removals)
	d.set, d.resent = set, true
	// If this fails too, the VMs stay listed, and the ledger takes that as a refusal.
	_ = d.run(ctx)
}

// claimCanceled waits for the set to be idle, since the operation that took over
// may well finish the job.
func (set *scaleSet) claimCanceled(s snapshot) (removals []cloud.Removal) {
	set.mu.Lock()
	defer set.mu.Unlock()
	claimed := make(map[identity]bool)
	for _, op := range set.deletes {
		if !op.mayResend() || op.ticket > s.resource.ticket || s.resource.busy() {
			continue
		}
		op.resent = true
		for _, m := range op.machines {
			if id := identify(m); !claimed[id] && m.UID != "" {
				claimed[id], removals = true, append(removals, cloud.Removal{Machine: m})
			}
		}
	}
	return removals
}
