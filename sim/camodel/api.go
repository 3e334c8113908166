package camodel

import (
	"context"
	"fmt"
	"strconv"

	"github.com/scaleshim/scaleshim/cloud"
)

// API is the Cluster as scaleshim reaches it, with every permission.
func (c *Cluster) API() cloud.Nodes { return api{c} }

// Drain taints an empty Node as a scale-down does, and reports whether it could.
func (c *Cluster) Drain(name string) bool { return c.taint(name) }

// Undrain lifts that taint.
func (c *Cluster) Undrain(name string) { c.untaint(name) }

type api struct{ *Cluster }

func (api) Check(ctx context.Context) error { return ctx.Err() }

func (a api) Get(ctx context.Context, name string) (cloud.Node, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if node := a.find(name); node != nil {
		return node.read(), ctx.Err()
	}
	return cloud.Node{}, fmt.Errorf("the Node %q is %w", name, cloud.ErrNotFound)
}

func (a api) Delete(ctx context.Context, read cloud.Node) (err error) {
	a.change(func() {
		switch node := a.find(read.Name); {
		case ctx.Err() != nil || node == nil:
			err = ctx.Err()
		case node.read().UID != read.UID || node.read().Version != read.Version:
			err = fmt.Errorf("%w: the Node %q has changed", cloud.ErrConflict, read.Name)
		default:
			a.remove(read.Name)
		}
	})
	return err
}

func (n Node) read() cloud.Node {
	return cloud.Node{
		Name: n.Name, ProviderID: n.ProviderID, Tainted: n.Tainted, Ready: n.Ready,
		UID: strconv.Itoa(n.uid), Version: fmt.Sprint(n.Tainted, n.Ready),
	}
}
