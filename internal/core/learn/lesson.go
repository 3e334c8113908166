package learn

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
)

// lesson brings a record up to date with Nodes that are Ready.
type lesson struct {
	record *record
	group  cloud.Group
	shape  cloud.Shape
	labels labelRules
}

func newLesson(r *record, group cloud.Group, shape cloud.Shape) lesson {
	if r.Labels == nil {
		r.Labels = map[string]string{}
	}
	if r.Resources == nil {
		r.Resources = corev1.ResourceList{}
	}
	return lesson{record: r, group: group, shape: shape, labels: newLabelRules(shape)}
}

func (l lesson) fromCurrent(nodes []*sighting) {
	var older, newborn []*sighting
	for _, s := range nodes {
		if s.isNewborn {
			newborn = append(newborn, s)
		} else {
			older = append(older, s)
		}
	}
	if !l.record.IsCurrent() && len(older) > 0 {
		l.fromOlder(older)
	}
	hasCompany := len(older) > 0
	for _, s := range newborn {
		if !l.record.sawBirth {
			l.record.Taints = sharedTaints(lastingTaints(s.First.Object()), nodes)
		}
		l.fromNewborn(s, hasCompany)
		hasCompany = true
	}
	for _, s := range nodes {
		if s.read != s.State {
			l.loosen(s)
		}
	}
}

// fromOlder starts a record from Nodes whose birth was not seen.
func (l lesson) fromOlder(nodes []*sighting) {
	maps.Copy(l.record.Labels, l.labels.sharedBy(nodes))
	// Someone may have taken one of these off a Node, and a new Node would still get it.
	for _, expected := range l.shape.Expected {
		if expected.Kind == cloud.LabelTag {
			l.record.Labels[expected.Key] = expected.Value
		}
	}

	unconfirmed := func(taint corev1.Taint) bool {
		return !namesTaint(slices.Concat(l.shape.Expected, l.group.Tags), taint)
	}
	l.record.Taints = sharedTaints(slices.DeleteFunc(lastingTaints(nodes[0].State.Object()), unconfirmed), nodes)

	// Machines of one type are alike, so one that offers less has been changed.
	pick := most
	if l.shape.Mixed {
		pick = least
	}
	for _, s := range nodes {
		node := s.State.Object()
		merge(l.record.Resources, offered(node, isFixed), pick)
		merge(l.record.Resources, offered(node, isDevice), pick)
	}
}

// fromNewborn learns from a Node that has just become usable. One that has no company replaces
// what earlier Nodes showed, since the launch settings may have changed in a way that the cloud does not tell.
func (l lesson) fromNewborn(s *sighting, hasCompany bool) {
	node := s.FirstReady.Object()
	// The cloud's controller adds labels before a Node is Ready. Those that it registered with outrank any edit.
	maps.Copy(node.Labels, s.First.Object().Labels)
	labels := l.labels.of(node)
	switch {
	case hasCompany:
		keepShared(l.record.Labels, labels)
	case l.record.IsCurrent():
		// It has yet to get the discovered ones.
		maps.DeleteFunc(l.record.Labels, func(key, _ string) bool { return !isDiscovered(key) })
		maps.Copy(l.record.Labels, labels)
	default:
		l.record.Labels = labels
	}

	l.record.Taints = keepOn(l.record.Taints, s.First.Object())

	fixed := offered(node, isFixed)
	if isOfSmallerType := l.shape.Mixed && fixed.Cpu().Cmp(*l.record.Resources.Cpu()) < 0; isOfSmallerType {
		s.mayHaveFewer = slices.DeleteFunc(slices.Collect(maps.Keys(l.record.Resources)), isFixed)
	}
	if l.record.IsCurrent() && (hasCompany || l.shape.Mixed) {
		keepLeast(l.record.Resources, fixed)
	} else {
		maps.DeleteFunc(l.record.Resources, func(name corev1.ResourceName, _ amount) bool { return isFixed(name) })
		maps.Copy(l.record.Resources, fixed)
	}
	l.record.sawBirth = true
	s.isNewborn = false
}

// loosen learns what has changed on a Node, as far as that makes the template promise more.
func (l lesson) loosen(s *sighting) {
	node := s.State.Object()
	l.record.Taints = keepOn(l.record.Taints, node)
	l.labels.addDiscovered(l.record.Labels, node)
	l.followDevices(s, node)
	s.read = s.State
}

// fromOutdated takes the labels of older launch settings if no others are known, as if they had been learned in their day.
func (l lesson) fromOutdated(nodes []*sighting) {
	if len(nodes) > 0 && len(l.record.Labels) == 0 && !l.record.IsCurrent() {
		l.record.Labels = l.labels.sharedBy(nodes)
	}
	for _, s := range nodes {
		s.read = s.State
	}
}
