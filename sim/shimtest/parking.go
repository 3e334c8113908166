package shimtest

import (
	"context"
	"slices"

	"github.com/scaleshim/scaleshim/cloud"
)

func (m mortal) Park(ctx context.Context, group cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	if err := m.life.Err(); err != nil {
		return slices.Repeat([]cloud.RemovalResult{{Err: err}}, len(removals))
	}
	ctx, release := m.bind(ctx)
	defer release()
	return m.Backend.(cloud.Parker).Park(ctx, group, removals)
}

func (m mortal) Start(ctx context.Context, group cloud.Group, machines []cloud.Machine) error {
	if err := m.life.Err(); err != nil {
		return err
	}
	ctx, release := m.bind(ctx)
	defer release()
	return m.Backend.(cloud.Parker).Start(ctx, group, machines)
}

// mortalNodes deletes no Node once its process has died.
type mortalNodes struct {
	cloud.Nodes
	life context.Context
}

func (m mortalNodes) Delete(ctx context.Context, node cloud.Node) error {
	if err := m.life.Err(); err != nil {
		return err
	}
	return m.Nodes.Delete(ctx, node)
}
