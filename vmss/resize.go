package vmss

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// Resize implements cloud.Backend.
func (b *backend) Resize(ctx context.Context, group cloud.Group, size int) error {
	set, err := b.served(group.ID)
	if err != nil {
		return err
	}
	header, err := b.patchCapacity(ctx, group, size)
	if err == nil || errors.Is(err, cloud.ErrAmbiguous) {
		set.updates.Allow()
		if size > group.Desired {
			op := b.newOperation(group, header)
			op.size, op.etag, op.readAt = size, group.Version, group.Now
			set.mu.Lock()
			// It takes over any open operation, and with it any failure of that one.
			op.shared = set.growth != nil && (set.growth.shared || set.growth.sawFailure) ||
				slices.ContainsFunc(group.Machines, isStarting) || slices.ContainsFunc(set.powerOps, (*operation).isStart)
			set.growth, set.failure = op, nil
			set.mu.Unlock()
		}
	}
	if size > group.Desired {
		err = asTooLarge(err, group, size)
	}
	if err != nil {
		return fmt.Errorf("setting the capacity of scale set %q to %d: %w", group.ID, size, err)
	}
	return nil
}

// withThrottling notes on a reading if a write of its capacity could not be sent for a while.
func (b *backend) withThrottling(group cloud.Group) cloud.Group {
	held := b.client.Pacer.Held(armapi.Call{API: armapi.UpdateSetAPI, Set: group.ID})
	if held <= armapi.Patience {
		return group
	}
	group.ThrottledUntil = time.Now().Add(held)
	group.Findings = append(group.Findings, cloud.Finding{
		Severity: cloud.Warning,
		Problem:  "Azure is throttling writes of the capacity, so the set cannot grow for now",
		Remedy:   "look for other heavy writers in the subscription",
	})
	return group
}

// patchCapacity sends nothing but the capacity. A PUT could create a set that has
// been deleted, or undo a change of its size.
func (b *backend) patchCapacity(ctx context.Context, group cloud.Group, size int) (header http.Header, err error) {
	update := armcompute.VirtualMachineScaleSetUpdate{SKU: &armcompute.SKU{Capacity: new(int64(size))}}
	var options armcompute.VirtualMachineScaleSetsClientBeginUpdateOptions
	if group.Version != "" {
		options.IfMatch = &group.Version
	}
	what := armapi.Call{API: armapi.UpdateSetAPI, Set: group.ID}
	for attempt := 1; ; attempt++ {
		if size < group.Desired && b.client.Pacer.Held(what) > 0 {
			return nil, fmt.Errorf("%w: after the wait that Azure asks for, the reading would be too old to lower it by", cloud.ErrThrottled)
		}
		if err := b.client.Pacer.Admit(ctx, what); err != nil {
			return nil, err
		}
		header, err = b.client.Write(ctx, what, func(ctx context.Context) error {
			_, err := b.client.Sets.BeginUpdate(ctx, b.config.ResourceGroup, group.ID, update, &options)
			return err
		})
		if !b.client.BrieflyThrottled(what, err) || attempt == armapi.Attempts {
			return header, err
		}
	}
}
