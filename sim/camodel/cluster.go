package camodel

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/internal/drive/mirror"
)

// Node is a Kubernetes Node with room for one pod.
type Node struct {
	Name, ProviderID string
	// Pool is the label that pods select on. It should name the node's group.
	Pool  string
	Ready bool
	// HasGPU says that it offers a GPU. GPULabel is the key of the autoscaler's GPU label, if it has that.
	HasGPU   bool
	GPULabel string
	// Created is the time of AddNode, unless it is set.
	Created time.Time

	// The Cluster keeps the rest. Tainted means marked for deletion.
	Tainted, Busy bool
	uid           int
}

func (n Node) free() bool { return n.Ready && !n.Tainted && !n.Busy }

// awaitsGPU reports whether the autoscaler takes the Node for one whose GPU has yet to appear.
func (n Node) awaitsGPU() bool { return n.GPULabel != "" && !n.HasGPU }

// pod runs on the named node, or is pending. With a pool it runs only there.
type pod struct {
	pool, node string
	needsGPU   bool
	serial     int
}

// fits takes every template to have a GPU.
func (p pod) fits(pool string) bool { return p.pool == "" || p.pool == pool }

func (p pod) runsOn(n Node) bool { return n.free() && p.fits(n.Pool) && (n.HasGPU || !p.needsGPU) }

// Cluster is an API server and a scheduler that takes no time. The zero value
// is empty, and it is safe for concurrent use.
type Cluster struct {
	mu    sync.Mutex
	nodes []Node
	pods  []pod
	// added counts the Nodes so far, and addedPods the pods.
	added, addedPods int
	status           *mirror.AutoscalerStatus
	watchers         []*watcher
}

// AddNode registers a Node, unless its name is taken.
func (c *Cluster) AddNode(node Node) {
	c.change(func() {
		if c.find(node.Name) == nil {
			c.added++
			node.Created = cmp.Or(node.Created, time.Now())
			node.Tainted, node.Busy, node.uid = false, false, c.added
			c.nodes = append(c.nodes, node)
		}
	})
}

// SetReady changes a Node's readiness, if it exists. Its pod stays.
func (c *Cluster) SetReady(name string, ready bool) {
	c.change(func() {
		if node := c.find(name); node != nil {
			node.Ready = ready
		}
	})
}

// OfferGPU does what a device plugin would, if the Node exists.
func (c *Cluster) OfferGPU(name string) {
	c.change(func() {
		if node := c.find(name); node != nil {
			node.HasGPU = true
		}
	})
}

// RemoveNode deletes a Node, if it exists. Its pod is pending again.
func (c *Cluster) RemoveNode(name string) {
	c.change(func() { c.remove(name) })
}

func (c *Cluster) remove(name string) {
	c.nodes = slices.DeleteFunc(c.nodes, func(n Node) bool { return n.Name == name })
	for i := range c.pods {
		if c.pods[i].node == name {
			c.pods[i].node = ""
		}
	}
}

// AddPods adds pods that run only in the given pool, or anywhere if it is empty.
func (c *Cluster) AddPods(n int, pool string) { c.addPods(n, pod{pool: pool}) }

// AddGPUPods is AddPods for pods that need a GPU.
func (c *Cluster) AddGPUPods(n int, pool string) { c.addPods(n, pod{pool: pool, needsGPU: true}) }

func (c *Cluster) addPods(n int, p pod) {
	c.change(func() {
		for range n {
			c.addedPods++
			p.serial = c.addedPods
			c.pods = append(c.pods, p)
		}
	})
}

// RemovePods deletes up to n pods, the newest first.
func (c *Cluster) RemovePods(n int) {
	c.change(func() {
		keep := max(0, len(c.pods)-n)
		for _, p := range c.pods[keep:] {
			if p.node != "" {
				c.find(p.node).Busy = false
			}
		}
		c.pods = c.pods[:keep]
	})
}

// SetPods adds pods that run only in the pool, or deletes its newest, until it has n.
func (c *Cluster) SetPods(n int, pool string) {
	c.change(func() {
		var kept []pod
		for _, p := range c.pods {
			switch {
			case p.pool != pool:
				kept = append(kept, p)
			case n > 0:
				kept = append(kept, p)
				n--
			case p.node != "":
				c.find(p.node).Busy = false
			}
		}
		c.pods = slices.Concat(kept, slices.Repeat([]pod{{pool: pool}}, n))
	})
}

// Nodes returns the Nodes, oldest first.
func (c *Cluster) Nodes() []Node {
	nodes, _ := c.snapshot()
	return nodes
}

// Pending counts the pods that have no node.
func (c *Cluster) Pending() int {
	_, pending := c.snapshot()
	return len(pending)
}

func (c *Cluster) snapshot() (nodes []Node, pending []pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pods {
		if p.node == "" {
			pending = append(pending, p)
		}
	}
	return slices.Clone(c.nodes), pending
}

// taint marks a node for deletion, and reports false if it has gone or is busy.
func (c *Cluster) taint(name string) (ok bool) {
	c.change(func() {
		if node := c.find(name); node != nil && !node.Busy {
			node.Tainted, ok = true, true
		}
	})
	return ok
}

func (c *Cluster) untaint(name string) {
	c.change(func() {
		if node := c.find(name); node != nil {
			node.Tainted = false
		}
	})
}

// change applies an edit and then schedules what it can, and tells the watchers.
func (c *Cluster) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
	for i, p := range c.pods {
		if p.node != "" {
			continue
		}
		if j := slices.IndexFunc(c.nodes, p.runsOn); j >= 0 {
			c.pods[i].node, c.nodes[j].Busy = c.nodes[j].Name, true
		}
	}
	for _, w := range c.watchers {
		w.follow(c)
	}
}

func (c *Cluster) find(name string) *Node {
	if i := slices.IndexFunc(c.nodes, func(n Node) bool { return n.Name == name }); i >= 0 {
		return &c.nodes[i]
	}
	return nil
}
