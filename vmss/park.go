package vmss

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

var _ cloud.Parker = (*backend)(nil)

// Park implements cloud.Parker.
func (b *backend) Park(ctx context.Context, group cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	d := b.newDeletion(armapi.DeallocateAPI, group, removals)
	d.drop(fmt.Errorf("deallocating in scale set %q is %w: it does not park", group.ID, cloud.ErrUnsupported),
		func(cloud.Removal) bool { return !group.Parks })
	// Azure would accept the request, and leave the VM running.
	d.drop(fmt.Errorf("deallocating in scale set %q: %w: the VM is protected from scale set actions", group.ID, cloud.ErrRefused),
		func(r cloud.Removal) bool { return r.Machine.Parking.Exempt })
	return d.settle(ctx, "deallocating in")
}

func (d *deletion) deallocate(ctx context.Context, what armapi.Call, machines []cloud.Machine) error {
	options := armcompute.VirtualMachineScaleSetsClientBeginDeallocateOptions{
		VMInstanceIDs: &armcompute.VirtualMachineScaleSetVMInstanceIDs{InstanceIDs: instanceIDs(machines)},
	}
	header, err := d.client.Write(ctx, what, func(ctx context.Context) error {
		_, err := d.client.Sets.BeginDeallocate(ctx, d.config.ResourceGroup, d.set.name, &options)
		return err
	})
	if err == nil || errors.Is(err, cloud.ErrAmbiguous) {
		d.set.addMoves(d.newOperation(d.read, header), cloud.Deallocating, machines)
	}
	return err
}

// Start implements cloud.Parker.
func (b *backend) Start(ctx context.Context, group cloud.Group, machines []cloud.Machine) error {
	if len(machines) == 0 {
		return nil // Azure takes an empty list to mean every VM.
	}
	set, err := b.served(group.ID)
	if err != nil {
		return err
	}
	header, err := b.postStart(ctx, group, machines)
	if err == nil || errors.Is(err, cloud.ErrAmbiguous) {
		set.addMoves(b.newOperation(group, header), cloud.Starting, machines)
	}
	if err != nil {
		return fmt.Errorf("starting VMs of scale set %q: %w", group.ID, err)
	}
	return nil
}

func (b *backend) postStart(ctx context.Context, group cloud.Group, machines []cloud.Machine) (header http.Header, err error) {
	if !group.Parks {
		return nil, fmt.Errorf("%w: it does not park", cloud.ErrUnsupported)
	}
	// An instance ID alone may by now be another VM's.
	live := liveAmong(group.Machines)
	if slices.ContainsFunc(machines, func(m cloud.Machine) bool { return !live[identify(m)] }) {
		return nil, fmt.Errorf("%w: one of them has left", cloud.ErrConflict)
	}
	options := armcompute.VirtualMachineScaleSetsClientBeginStartOptions{
		VMInstanceIDs: &armcompute.VirtualMachineScaleSetVMInstanceIDs{InstanceIDs: instanceIDs(machines)},
	}
	what := armapi.Call{API: armapi.StartAPI, Set: group.ID}
	for attempt := 1; ; attempt++ {
		if err := b.client.Pacer.Admit(ctx, what); err != nil {
			return nil, err
		}
		header, err = b.client.Write(ctx, what, func(ctx context.Context) error {
			_, err := b.client.Sets.BeginStart(ctx, b.config.ResourceGroup, group.ID, &options)
			return err
		})
		if reply, ok := errors.AsType[*armapi.ReplyError](err); ok && reply.Conclusive() && reply.NamesUnknownVM() {
			// This is no reason to back off: after a fresh read the others can start.
			return nil, fmt.Errorf("%w: one of them has left (%s)", cloud.ErrConflict, reply.Error())
		}
		if !b.client.BrieflyThrottled(what, err) || attempt == armapi.Attempts {
			return header, err
		}
	}
}
