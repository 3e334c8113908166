package kubeview

import (
	"context"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/scaleshim/scaleshim/internal/drive/mirror"
)

// watchVolumeDrivers gives up in a cluster that does not show them.
func (c *Cluster) watchVolumeDrivers(ctx context.Context, m *mirror.Mirror) {
	feed[*storagev1.CSIDriver, mirror.VolumeDriver]{
		client: c.storage, resource: "csidrivers", example: &storagev1.CSIDriver{},
		trim: trimVolumeDriver, set: m.SetVolumeDriver, remove: m.DeleteVolumeDriver,
	}.runIfPresent(ctx)
}

func trimVolumeDriver(object *storagev1.CSIDriver) mirror.VolumeDriver {
	prevents := object.Spec.PreventPodSchedulingIfMissing
	return mirror.VolumeDriver{Name: object.Name, IsStrict: prevents != nil && *prevents}
}
