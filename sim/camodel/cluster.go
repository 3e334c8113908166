package camodel

import (
	"slices"
	"sync"
	"time"
)

// Node is a Kubernetes Node with room for one pod.
type Node struct {
	Name, ProviderID string
	// Pool is the label that pods select on. It should name the node's group.
	Pool  string
	Ready bool

	// The Cluster keeps the rest. Tainted means marked for deletion.
	Created       time.Time
	Tainted, Busy bool
	uid           int
}

func (n Node) free() bool { return n.Ready && !n.Tainted && !n.Busy }

// pod runs on the named node, or is pending. With a pool it runs only there.
type pod struct {
	pool, node string
}

func (p pod) fits(pool string) bool { return p.pool == "" || p.pool == pool }

// Cluster is an API server and a scheduler that takes no time. The zero value
// is empty, and it is safe for concurrent use.
type Cluster struct {
	mu    sync.Mutex
	nodes []Node
	pods  []pod
	// added counts the Nodes so far.
	added int
}

// AddNode registers a Node, unless its name is taken.
func (c *Cluster) AddNode(node Node) {
	c.change(func() {
		if c.find(node.Name) == nil {
			c.added++
			node.Created, node.Tainted, node.Busy, node.uid = time.Now(), false, false, c.added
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
func (c *Cluster) AddPods(n int, pool string) {
	c.change(func() { c.pods = append(c.pods, slices.Repeat([]pod{{pool: pool}}, n)...) })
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

// change applies an edit and then schedules what it can.
func (c *Cluster) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
	for i, p := range c.pods {
		if p.node != "" {
			continue
		}
		if j := slices.IndexFunc(c.nodes, func(n Node) bool { return n.free() && p.fits(n.Pool) }); j >= 0 {
			c.pods[i].node, c.nodes[j].Busy = c.nodes[j].Name, true
		}
	}
}

func (c *Cluster) find(name string) *Node {
	if i := slices.IndexFunc(c.nodes, func(n Node) bool { return n.Name == name }); i >= 0 {
		return &c.nodes[i]
	}
	return nil
}
