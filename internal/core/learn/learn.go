// Package learn finds what a group's real Nodes have in common, for the group's template. It does no I/O and reads no clock.
//
// In doubt it errs to the side that one real Node corrects. A template that promises too much buys one machine,
// and learns. One that promises too little keeps a pod pending for ever. So:
//
//   - A Node teaches once, when it is first usable, and only if it comes from the current launch settings.
//   - What happens to it afterwards can only make the template promise more: a taint that is lifted is
//     forgotten, and a device that appears is learned.
//   - A Node whose birth was not seen may have been changed by anyone. It teaches only a group that
//     knows nothing, and no taint that the launch settings or the tags do not confirm.
//   - A change of the launch settings forgets the taints and the resources. The labels stay until a newer Node says otherwise.
package learn

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Node is one of a group's Nodes at one moment.
type Node struct {
	// Name and Created tell it from any other.
	Name    string
	Created time.Time
	Ready   bool
	// LaunchedFrom is its machine's.
	LaunchedFrom string
	State        State
	// First is its state when it was first seen, at FirstSeen. FirstReady is its first one that was Ready, or nil.
	FirstSeen         time.Time
	First, FirstReady State
}

// State is the rest of a Node. It is comparable and does not change, so that a Node at rest costs next to nothing.
type State interface{ Object() *corev1.Node }

// Learner follows one group. Its zero value knows nothing.
type Learner struct {
	record record
	// started is the time of the first observation.
	started time.Time
	nodes   map[string]*sighting
}

// sighting is what is remembered of a Node that exists.
type sighting struct {
	Node
	// isNewborn says that First is its state as it registered, and that it has yet to teach.
	isNewborn bool
	// read is the state that has last been learned from, or nil.
	read State
	// mayHaveFewer names the devices that are known only from larger types, until it offers them itself.
	mayHaveFewer []corev1.ResourceName
}

// Learned is what the Nodes have shown. The caller must not change it, and it is valid until the next call of another method.
func (l *Learner) Learned() nodetemplate.Learned { return l.record.Learned }

// Observe takes in the group's launch settings and all of its Nodes. It returns false if it is certain that nothing was learned or forgotten.
func (l *Learner) Observe(now time.Time, group cloud.Group, shape cloud.Shape, nodes []Node) (mayHaveChanged bool) {
	if l.started.IsZero() {
		l.started = now
	}
	relaunched := l.FollowLaunch(now, group, shape)
	var current, outdated []*sighting
	for _, s := range l.track(nodes) {
		switch {
		case !s.Ready:
		case l.isCurrent(s, shape):
			current = append(current, s)
		default:
			outdated = append(outdated, s)
		}
	}
	isUnread := func(s *sighting) bool { return s.read != s.State }
	if !relaunched && !slices.ContainsFunc(current, isUnread) && !slices.ContainsFunc(outdated, isUnread) {
		return false
	}
	lesson := newLesson(&l.record, group, shape)
	lesson.fromCurrent(current)
	lesson.fromOutdated(outdated)
	return true
}

// launchOf stands for the settings with which the group launches machines. A group that is made anew has others.
func launchOf(group cloud.Group, shape cloud.Shape) string {
	settings := shape.Launch
	if settings == "" && group.Blueprint != nil {
		settings = group.Blueprint.Key()
	}
	digest := sha256.Sum256(fmt.Appendln(nil, group.UID, shape.InstanceType, settings))
	return fmt.Sprintf("%x", digest[:8])
}

// FollowLaunch is the part of Observe that needs no view of the Nodes.
func (l *Learner) FollowLaunch(now time.Time, group cloud.Group, shape cloud.Shape) (changed bool) {
	launch := launchOf(group, shape)
	switch l.record.launch {
	case launch:
		return false
	case "":
		l.record.launch = launch
	default:
		// It has whole seconds, as the Nodes' creation times do.
		l.record = record{launch: launch, since: now.Truncate(time.Second), Learned: nodetemplate.Learned{Labels: l.record.Labels}}
	}
	return true
}

// isCurrent reports whether the Node's machine comes from the current launch settings.
func (l *Learner) isCurrent(s *sighting, shape cloud.Shape) bool {
	from := s.LaunchedFrom
	if from != "" && len(shape.LaunchesFrom) > 0 && !slices.Contains(shape.LaunchesFrom, from) {
		return false
	}
	// The clouds do not tell every change apart, so a Node from before the change was seen does not count.
	return !s.Created.Before(l.record.since)
}

// track returns the sighting of each Node, in the same order, and forgets the Nodes that have gone.
func (l *Learner) track(nodes []Node) []*sighting {
	sightings := make([]*sighting, len(nodes))
	known := make(map[string]*sighting, len(nodes))
	for i, node := range nodes {
		s := l.nodes[node.Name]
		if s == nil || !s.Created.Equal(node.Created) {
			s = &sighting{isNewborn: l.wasSeenAsBorn(node)}
		}
		s.Node = node
		sightings[i] = s
		known[node.Name] = s
	}
	l.nodes = known
	return sightings
}

// wasSeenAsBorn reports whether the Node's first state can be taken as untouched.
func (l *Learner) wasSeenAsBorn(node Node) bool {
	if node.FirstSeen.Sub(node.Created) > timers.Newborn {
		return false
	}
	// An earlier process may have seen it younger.
	mayHaveTaught := l.record.IsCurrent() && node.Created.Before(l.started)
	if mayHaveTaught {
		return false
	}
	spec := node.First.Object().Spec
	isCordon := func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable }
	return !spec.Unschedulable && !slices.ContainsFunc(spec.Taints, isCordon)
}
