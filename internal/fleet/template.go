package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
	"github.com/scaleshim/scaleshim/internal/nodetemplate"
)

const (
	// reshapeEvery follows what no reading of the group shows, such as a new $Latest
	// version of its launch template, within ten minutes.
	reshapeEvery = 8 * time.Minute
	// A failed lookup is tried again after shapeRetry, doubling up to reshapeEvery.
	shapeRetry   = 5 * time.Second
	shapeTimeout = 3 * time.Minute
	shapers      = 16
)

// template is a group's predicted Node, and how it came about.
type template struct {
	// encoded is the last good answer, or nil.
	encoded  []byte
	findings []cloud.Finding

	// shape is nil until a lookup has given one that can be built on, and complete
	// says that that lookup succeeded.
	shape    *cloud.Shape
	complete bool
	// err is the outcome of the last lookup, which was for key.
	err error
	key string
	// due is zero until the first lookup ends. retry is the last pause after a failure.
	due     time.Time
	retry   time.Duration
	running bool
}

func (t *template) whyMissing() string {
	switch {
	case t.err != nil:
		return brief(t.err)
	case t.shape == nil:
		return "the lookup of the machine's size has not finished"
	}
	return nodetemplate.ErrNoSize.Error()
}

// shapeDue needs g.mu.
func (g *group) shapeDue(now time.Time) bool {
	t := &g.template
	return !t.running && (!now.Before(t.due) || t.key != g.last.ShapeKey)
}

// shapeLoop looks up the groups' shapes, so that no RPC has to.
func (f *Fleet) shapeLoop(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	free := make(chan struct{}, shapers)
	for {
		due, next := f.dueShapes(time.Now())
		for _, read := range due {
			select {
			case free <- struct{}{}:
			case <-ctx.Done():
				return
			}
			running.Go(func() {
				read.group.lookUpShape(ctx, read.last)
				<-free
				f.wakeShapes.send()
			})
		}
		if clock.SleepOr(ctx, time.Until(next), f.wakeShapes) != nil {
			return
		}
	}
}

type shapeLookup struct {
	group *group
	last  cloud.Group
}

// dueShapes claims the lookups that are due, and says when the next one will be.
func (f *Fleet) dueShapes(now time.Time) (due []shapeLookup, next time.Time) {
	next = now.Add(reshapeEvery)
	for _, g := range f.all() {
		g.mu.Lock()
		if g.shapeDue(now) {
			g.template.running = true
			due = append(due, shapeLookup{g, g.last})
		} else if !g.template.running {
			next = clock.Earlier(next, g.template.due)
		}
		g.mu.Unlock()
	}
	// Empty groups go first: for the others, the autoscaler copies a real Node.
	slices.SortStableFunc(due, func(a, b shapeLookup) int { return cmp.Compare(len(a.last.Machines), len(b.last.Machines)) })
	return due, next
}

func (g *group) lookUpShape(ctx context.Context, read cloud.Group) {
	lookupCtx, cancel := context.WithTimeout(ctx, shapeTimeout)
	defer cancel()
	shape, err := g.fleet.backend.Shape(lookupCtx, read)
	if ctx.Err() != nil {
		return
	}
	defer g.locked(g.reportFindings)
	g.mu.Lock()
	defer g.mu.Unlock()
	t := &g.template
	t.running, t.key, t.err = false, read.ShapeKey, err
	if err == nil {
		t.shape, t.complete, t.retry, t.due = &shape, true, 0, time.Now().Add(reshapeEvery)
	} else {
		t.retry = min(max(2*t.retry, shapeRetry), reshapeEvery)
		t.due = time.Now().Add(t.retry)
		// Resource tags stand in for an answer that will not come. After a passing
		// failure they might hide a taint that the next attempt would have found.
		if !t.complete && (errors.Is(err, cloud.ErrDenied) || errors.Is(err, cloud.ErrNotFound)) {
			t.shape = &shape
		}
	}
	g.rebuildTemplate()
}

// rebuildTemplate joins the last shape and the current tags. It needs g.mu.
func (g *group) rebuildTemplate() {
	t := &g.template
	var shape cloud.Shape
	if t.shape != nil {
		shape = *t.shape
	}
	node, findings, err := nodetemplate.Build(g.last, shape)
	t.findings = slices.Concat(shape.Findings, findings)
	if err != nil || t.shape == nil {
		return
	}
	if encoded, err := node.Marshal(); err == nil {
		t.encoded = encoded
	}
}

// awaitShapes returns once every group has had one lookup, or at the deadline.
func (f *Fleet) awaitShapes(ctx context.Context, deadline time.Time) {
	const checkEvery = 10 * time.Millisecond
	untried := func(g *group) bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.template.due.IsZero()
	}
	for slices.ContainsFunc(f.all(), untried) && time.Now().Before(deadline) {
		if clock.Sleep(ctx, checkEvery) != nil {
			return
		}
	}
}
