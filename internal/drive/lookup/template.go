package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/core/price"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// ErrNoTemplate comes with the reason.
var ErrNoTemplate = errors.New("no node template")

// template is a group's predicted Node, and how it came about.
type template struct {
	state
	// encoded is the last good answer for each of the group's zones, or nil. nodes is the same, decoded.
	encoded  [][]byte
	nodes    []*corev1.Node
	parts    []nodetemplate.Part
	findings []cloud.Finding

	// shape is nil until a lookup has given one that can be built on, and complete
	// says that that lookup succeeded.
	shape    *cloud.Shape
	complete bool
	// refused says that shape is all that the cloud will ever tell.
	refused bool
}

// Template is the predicted Node, in Kubernetes' protobuf encoding. Each of the autoscaler's loops
// is offered the next zone. A turn for each call could skip a zone for good, since a loop asks
// several times and schedules on one answer.
func (o *Offer) Template(loop uint64) (encoded []byte, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	t := &o.template
	if t.encoded == nil {
		return nil, fmt.Errorf("%w: %s", ErrNoTemplate, t.whyMissing())
	}
	// The first loop is zero here, since a caller becomes the client only in its second.
	return t.encoded[(max(loop, 1)-1)%uint64(len(t.encoded))], nil
}

// Nodes returns the predicted Node of each zone, or none. The caller must not change them.
func (o *Offer) Nodes() (nodes []*corev1.Node) {
	o.locked(func() { nodes = o.template.nodes })
	return nodes
}

// isSettled reports whether the shape has all that the cloud will tell. Only then does it say whether the launch settings have changed.
func (t *template) isSettled() bool { return t.complete || t.refused }

func (t *template) whyMissing() string {
	switch {
	case t.err != nil:
		return text.Brief(t.err)
	case t.shape == nil:
		return "the lookup of the machine's size has not finished"
	}
	return nodetemplate.ErrNoSize.Error()
}

// lookUpShape keeps what a failed lookup has learned, for the group's tags to complete, unless an
// earlier one learned more or the next is worth waiting for. In the end, a template that may lack
// a taint is better than no growth at all.
func (r *Refresher) lookUpShape(ctx context.Context, group cloud.Group) (func(*Offer, time.Time), error) {
	shape, err := r.config.Backend.Shape(ctx, group)
	return func(o *Offer, now time.Time) {
		switch t, refused := &o.template, errors.Is(err, cloud.ErrDenied) || errors.Is(err, cloud.ErrNotFound); {
		case err == nil:
			t.shape, t.complete = &shape, true
		case !t.complete && (refused || !t.refused && now.Sub(t.firstBegan) >= timers.StandIn):
			t.shape, t.refused = &shape, refused
		}
		o.learning.isUpToDate = false
		o.rebuild()
	}, err
}

// rebuild joins the last shape and the current tags. It runs under the lock.
func (o *Offer) rebuild() {
	t := &o.template
	var shape cloud.Shape
	if t.shape != nil {
		shape = *t.shape
	}
	o.price.tagged = price.ReadTags(slices.Concat(o.group.Tags, shape.Overrides))
	if t.isSettled() {
		o.learning.learner.FollowLaunch(time.Now(), o.group, shape)
	}
	composed, err := nodetemplate.Compose(o.group, shape, o.learning.evidence())
	nodes := composed.Nodes
	t.findings = slices.Concat(shape.Findings, composed.Findings)
	if err != nil || t.shape == nil {
		return
	}
	encoded := make([][]byte, len(nodes))
	for i, node := range nodes {
		encoded[i], err = node.Marshal()
		if err != nil {
			return
		}
	}
	t.nodes = nodes
	t.parts = composed.Parts
	t.encoded, o.price.machine = encoded, price.Of(nodes[0].Status.Capacity)
}

// trouble describes a lookup that failed or gave too little.
func (t *template) trouble() []cloud.Finding {
	finding := cloud.Finding{Severity: cloud.Warning, Remedy: "grant the permission, fix the setting or open the route that the error names"}
	switch {
	case t.due.IsZero(), t.encoded != nil && t.err == nil:
		return nil
	case t.encoded == nil:
		finding.Severity, finding.Problem = cloud.Error, "there is no node template, so the group cannot grow from zero"
		finding.Remedy += ", or give the group cpu and memory resource tags"
	case t.complete:
		finding.Problem = "the node template is the last good one, since its lookup fails"
	default:
		finding.Problem = "the node template relies on resource tags, since its lookup fails"
	}
	finding.Problem += ": " + t.whyMissing()
	return []cloud.Finding{finding}
}
