package lookup

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/learn"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/drive/mirror"
)

// learning is what an offer's template has from real Nodes.
type learning struct {
	learner learn.Learner
	watched bool
	// recalled is what the notes last held, and built what the learner knew when it last changed the template.
	recalled, built json.RawMessage
	// isUpToDate says that the group and its shape are as they were at the last look, which saw nodeChanges.
	isUpToDate  bool
	nodeChanges uint64
}

func (l *learning) evidence() nodetemplate.Evidence {
	return nodetemplate.Evidence{Watched: l.watched, Learned: l.learner.Learned()}
}

// SetWatched says that the group's Nodes are looked at, so that no finding asks for a tag that they make needless.
func (o *Offer) SetWatched() {
	o.locked(func() {
		o.learning.watched = true
		o.rebuild()
	})
}

// Recall takes in what this process or another has learned, which may be nothing.
func (o *Offer) Recall(stored json.RawMessage) {
	o.mu.Lock()
	defer o.mu.Unlock()
	l := &o.learning
	if bytes.Equal(stored, l.recalled) {
		return
	}
	l.recalled = stored
	// What cannot be read is learned again, and replaced.
	if learned := unpack(stored); !bytes.Equal(learned, l.built) && l.learner.Import(learned) == nil {
		l.isUpToDate = false
		o.rebuild()
		// It may be for other launch settings, and so be partly forgotten. That is not worth storing: the other
		// process may be the one that is up to date.
		l.built = l.learner.Export()
	}
}

// Learn looks at the group's Nodes. If the template has changed, it returns what has to be stored.
func (o *Offer) Learn(now time.Time, view *mirror.Mirror) (learned json.RawMessage, changed bool) {
	nodeChanges := view.NodeChanges()
	o.mu.Lock()
	defer o.mu.Unlock()
	t, l := &o.template, &o.learning
	isShapeCurrent := t.isSettled() && t.key == o.key
	if !isShapeCurrent || (l.isUpToDate && l.nodeChanges == nodeChanges) {
		return nil, false
	}
	// A lookup or a reading may have changed what is known, by new launch settings.
	wasUpToDate := l.isUpToDate
	l.isUpToDate = true
	l.nodeChanges = nodeChanges
	if !l.learner.Observe(now, o.group, *t.shape, nodesOf(o.group, view)) && wasUpToDate {
		return nil, false
	}
	learned = l.learner.Export()
	if bytes.Equal(learned, l.built) {
		return nil, false
	}
	l.built = learned
	o.rebuild()
	return pack(learned), true
}

// nodesOf goes by provider IDs, since no autoscaler names Nodes to a scaleshim that only watches.
func nodesOf(group cloud.Group, view *mirror.Mirror) []learn.Node {
	nodes := make([]learn.Node, 0, len(group.Machines))
	for _, machine := range group.Machines {
		life, found := view.Life(machine.ProviderID)
		if !found {
			continue
		}
		node := learn.Node{
			Name: life.Latest.Name, Created: life.Latest.Created, LaunchedFrom: machine.LaunchedFrom,
			State: life.Latest, First: life.First, FirstSeen: life.FirstSeen,
		}
		if life.FirstReady != nil {
			node.FirstReady = life.FirstReady
			node.Ready = life.Latest.NotReady == ""
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// Description is a template for people.
type Description struct {
	// Parts is empty if there is no template.
	Parts []nodetemplate.Part
	// Learned is for Recall.
	Learned json.RawMessage
}

// Describe returns the template, and where each part came from. The caller must not change it.
func (o *Offer) Describe() (description Description) {
	o.locked(func() { description = Description{Parts: o.template.parts, Learned: o.learning.learner.Export()} })
	return description
}

// CanBeEmpty reports whether the autoscaler may have to grow the group from zero.
func (o *Offer) CanBeEmpty() (can bool) {
	o.locked(func() { can = o.group.Min == 0 })
	return can
}
