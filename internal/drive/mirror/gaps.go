package mirror

import (
	"maps"
	"slices"

	"github.com/scaleshim/scaleshim/internal/core/fit"
)

// This file has what a pod can need of a Node, and externalgrpc cannot put on a template.

// VolumeDriver is a CSIDriver.
type VolumeDriver struct {
	Name string
	// IsStrict says that it has preventPodSchedulingIfMissing.
	IsStrict bool
}

// SetVolumeDriver adds a driver, or replaces the one of its name.
func (m *Mirror) SetVolumeDriver(driver VolumeDriver) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if driver.IsStrict {
		m.strictDrivers[driver.Name] = true
	} else {
		delete(m.strictDrivers, driver.Name)
	}
}

// DeleteVolumeDriver does nothing if there is no such driver.
func (m *Mirror) DeleteVolumeDriver(driver VolumeDriver) {
	m.SetVolumeDriver(VolumeDriver{Name: driver.Name})
}

// StrictVolumeDrivers names the drivers whose pods need a CSINode, in order.
func (m *Mirror) StrictVolumeDrivers() []string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Sorted(maps.Keys(m.strictDrivers))
}

// UsesClaims reports whether a DRA driver offers devices on a Node, or a pending pod claims one.
func (m *Mirror) UsesClaims() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for node := range m.drivers {
		// Devices that belong to no Node are there for a new one too.
		if node != "" {
			return true
		}
	}
	for _, pod := range m.pods {
		if pod.Ignored == "" && slices.Contains(pod.Unjudged, fit.ResourceClaims) {
			return true
		}
	}
	return false
}
