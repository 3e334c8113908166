package fleet

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/fit"
	"github.com/scaleshim/scaleshim/internal/drive/mirror"
	"github.com/scaleshim/scaleshim/placeholder"
)

// sight is a placeholder.Sight, for one call of the autoscaler's.
type sight struct {
	driver *driver
	view   *mirror.Mirror
	// wanted is worked out when a new Node first needs it.
	once   sync.Once
	wanted []string
}

// sight is nil while there is no view.
func (d *driver) sight() placeholder.Sight {
	view, err := d.fleet.cluster.view()
	if err != nil {
		return nil
	}
	return &sight{driver: d, view: view}
}

func (s *sight) Look(named placeholder.Node) (placeholder.Look, bool) {
	node := s.view.Node(named.Name, named.ProviderID)
	if node == nil {
		return placeholder.Look{}, false
	}
	return placeholder.Look{Created: node.Created, NotReady: node.NotReady}, true
}

func (s *sight) Offers(named placeholder.Node, device string) bool {
	node := s.view.Node(named.Name, named.ProviderID)
	return node != nil && s.view.Offers(node, corev1.ResourceName(device))
}

func (s *sight) Wanted() []string {
	s.once.Do(func() {
		templates := s.driver.offer.Nodes()
		if len(templates) == 0 {
			return
		}
		// The zones' templates differ only in their labels.
		for _, device := range fit.Devices(templates[0].Status.Allocatable) {
			waitsForIt := func(crowd mirror.Crowd) bool { return crowd.AsksFor(device) && crowd.Fits(templates) }
			if slices.ContainsFunc(s.view.Pending(), waitsForIt) {
				s.wanted = append(s.wanted, string(device))
			}
		}
	})
	return s.wanted
}

// lookAtNodes shows each group the cluster, at the start of a loop. The autoscaler has just listed its
// Nodes, so this comes before anything that can wait.
func (c *Connection) lookAtNodes(caller placeholder.Caller) {
	f := c.fleet
	if f.cluster.mirror == nil || caller.Loop == 1 {
		return // A connection's first Refresh may be a tool's.
	}
	f.cluster.judgeLastLoop()
	for _, d := range f.all() {
		d.locked(func(now time.Time) {
			d.core.LookAtNodes(now, caller, d.sight())
			if opinion, _ := d.autoscalersOpinion(now); opinion.State == mirror.BackedOff {
				d.core.NoteBackedOff()
			}
		})
	}
}

// holdsBack follows the Resolve of one of the group's Nodes, and reports whether the caller is to be told that it
// has no group. It runs under locked.
func (d *driver) holdsBack(now time.Time, caller placeholder.Caller, node placeholder.Node) bool {
	d.core.LookAtNode(now, caller, node, d.sight())
	return d.core.HoldsBack(caller, node)
}

// sightFindings say what the group loses without a view. It runs under locked.
func (d *driver) sightFindings() []cloud.Finding {
	if d.fleet.cluster.mirror != nil || !d.core.OptionsMislead(d.fleet.currentClient().Caller) {
		return nil
	}
	return []cloud.Finding{{
		Severity: cloud.Warning,
		Problem:  "the group has option tags, and scaleshim has no view of the cluster, so a Node that is slow to become Ready can cost a spare machine",
		Remedy:   "run scaleshim in a pod with a service account, or pass --kubeconfig",
	}}
}
