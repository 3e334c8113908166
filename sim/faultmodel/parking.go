package faultmodel

import (
	"strconv"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/supply"
)

// A deallocation and a start take about as long as on Azure.
const (
	deallocatesIn = 40 * time.Second
	startsIn      = 15 * time.Second
)

// power is a machine's way through parking, and what becomes of its Node.
type power struct {
	state cloud.Power
	// movesAt is when the operation under way ends, or zero. movedAt is when the last one did.
	movesAt, movedAt time.Time
	startFailed      bool

	// Tainted says that the Node has the autoscaler's taint. A kubelet that finds its old Node keeps that.
	Tainted bool
	// oldNode says that the Node has outlasted the machine's power.
	oldNode bool
	// Parks counts the deallocations that have begun.
	Parks int
}

// IsOff reports whether the machine is parked, or on its way there or back.
func (p *power) IsOff() bool { return p.state != cloud.Allocated }

// HasNode reports whether the cluster has a Node for the machine, Ready or not.
func (m *Machine) HasNode(now time.Time) bool {
	return m.HasJoined(now) || (m.Ended.IsZero() && m.oldNode)
}

func (c *Cloud) node(m *Machine) (cloud.Node, error) {
	if !m.HasNode(c.Now) {
		return cloud.Node{}, cloud.ErrNotFound
	}
	node := cloud.Node{Name: m.ID, ProviderID: m.ID, UID: m.Joins.String(), Tainted: m.Tainted, Ready: m.HasJoined(c.Now)}
	node.Version = strconv.FormatBool(node.Tainted) + strconv.FormatBool(node.Ready)
	return node, nil
}

func (c *Cloud) applyParking(f *Flight) {
	switch call := f.Call; call.Kind {
	case supply.Park:
		for _, removal := range call.Removals {
			f.Result.Removals = append(f.Result.Removals, cloud.RemovalResult{Err: c.park(c.Find(removal.Machine.ProviderID))})
		}
	case supply.Start:
		for _, named := range call.Machines {
			c.start(c.Find(named.ProviderID))
		}
	case supply.GetNodes:
		for _, asked := range call.Nodes {
			node, err := c.node(c.Find(asked.Name))
			f.Result.Nodes = append(f.Result.Nodes, supply.NodeResult{Node: node, Err: err})
		}
	case supply.DeleteNodes:
		for _, asked := range call.Nodes {
			f.Result.Nodes = append(f.Result.Nodes, supply.NodeResult{Err: c.deleteNode(asked)})
		}
	}
}

func (c *Cloud) park(m *Machine) error {
	if !m.Ended.IsZero() {
		return cloud.ErrNotFound
	}
	if m.state == cloud.Allocated {
		m.oldNode = m.HasNode(c.Now)
		m.state = cloud.Deallocating
		m.movesAt = c.Now.Add(deallocatesIn)
		m.Parks++
	}
	return nil
}

func (c *Cloud) start(m *Machine) {
	if !m.Ended.IsZero() || m.state != cloud.Deallocated {
		return
	}
	if m.oldNode {
		c.Breach("%s is started while its old Node is there", m.ID)
	}
	m.state = cloud.Starting
	m.movesAt = c.Now.Add(startsIn)
	m.startFailed = false
}

func (c *Cloud) deleteNode(asked cloud.Node) error {
	m := c.Find(asked.Name)
	switch node, err := c.node(m); {
	case err != nil:
		return nil //nolint:nilerr // Deleting a Node that has gone is a success.
	case node != asked:
		return cloud.ErrConflict
	case m.state != cloud.Deallocated || !m.Tainted:
		c.Breach("the Node of %s is deleted, although it is not parked", m.ID)
	}
	m.oldNode = false
	m.Tainted = false
	return nil
}

// movePower ends the deallocations and the starts whose time has come.
func (c *Cloud) movePower() {
	for _, m := range c.Machines {
		if m.movesAt.IsZero() || m.movesAt.After(c.Now) || !m.Ended.IsZero() {
			continue
		}
		m.movesAt, m.movedAt = time.Time{}, c.Now
		if m.state == cloud.Deallocating || c.SoldOut {
			m.startFailed = m.state == cloud.Starting
			m.state = cloud.Deallocated
			c.Tell(func() string { return m.ID + " is deallocated" })
			continue
		}
		m.state = cloud.Allocated
		m.Joins = c.Now.Add(c.boot)
		c.Launches++
		c.Tell(func() string { return m.ID + " has power again" })
	}
}

// showPower does not lag, since the backend follows the operations of a set that parks.
func (c *Cloud) showPower(m *Machine, listed *cloud.Machine) {
	if !c.Parks {
		return
	}
	listed.Parking.Power = m.state
	if !m.movedAt.IsZero() {
		listed.Parking.Changed = m.movedAt.Add(c.Skew)
	}
	if m.IsOff() {
		listed.State = cloud.Stopped
	}
	if m.startFailed {
		listed.Failure = stockOut(m.movedAt.Add(c.Skew - startsIn))
	}
}
