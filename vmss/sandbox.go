package vmss

import (
	"context"
	"path"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/sandbox"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// Sandbox implements sandbox.Backend.
func (b *backend) Sandbox(ctx context.Context, id string) (sandbox.Facts, error) {
	set, err := b.client.GetSet(ctx, id)
	if err != nil {
		return sandbox.Facts{}, err
	}
	facts := sandbox.Facts{
		Tags:        set.Tags,
		Permissions: sandbox.Permissions{Resize: armapi.UpdateSetAPI.Permission, Delete: armapi.DeleteVMsAPI.Permission},
	}
	switch mode := b.discovery.mode(set); {
	case mode.problem != "":
		facts.Obstacle = mode.problem + ": " + mode.remedy
	case set.Properties.Overprovision:
		facts.Obstacle = "it overprovisions, so Azure would launch more than two VMs: run az vmss update --set overprovision=false"
	case mode.parks:
		facts.Permissions.Park, facts.Permissions.Start = armapi.DeallocateAPI.Permission, armapi.StartAPI.Permission
	case set.Flexible():
		facts.DeleteAlone = func(ctx context.Context, m cloud.Machine) error {
			return b.client.DeleteVM(ctx, path.Base(m.ProviderID))
		}
	}
	return facts, nil
}
