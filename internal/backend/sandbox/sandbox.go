// Package sandbox is what scaleshim verify needs of a backend, and serving does not.
package sandbox

import (
	"context"

	"github.com/scaleshim/scaleshim/cloud"
)

// Backend can describe a group as a sandbox.
type Backend interface {
	cloud.Backend
	// Sandbox reads the group afresh.
	Sandbox(ctx context.Context, id string) (Facts, error)
}

// Facts are what a reading leaves out.
type Facts struct {
	// Tags are all of the group's, as its owner wrote them.
	Tags map[string]string
	// Obstacle, if set, says what would spoil the experiments.
	Obstacle    string
	Permissions Permissions
	// DeleteAlone is set for a Flexible scale set. It deletes a machine without telling
	// the set, so that the capacity may stay as it is.
	DeleteAlone func(context.Context, cloud.Machine) error
}

// Permissions are the cloud's names for the writes that it has.
type Permissions struct{ Resize, Delete, Protect, Park, Start string }
