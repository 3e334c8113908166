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
	"github.com/scaleshim/scaleshim/internal/price"
)

const (
	// reshapeEvery follows what no reading of the group shows, such as a new $Latest
	// version of its launch template, within ten minutes.
	reshapeEvery = 8 * time.Minute
	// A failed lookup is tried again after shapeRetry, doubling up to reshapeEvery.
	shapeRetry   = 5 * time.Second
	shapeTimeout = 3 * time.Minute
	shapers      = 16
	// standInAfter is how long a group goes without a template because of a failure that
	// may pass. After that, one that may lack a taint is better than no growth at all.
	standInAfter = 15 * time.Second
)

// template is a group's predicted Node, and how it came about.
type template struct {
	// encoded is the last good answer for each of the group's zones, or nil.
	encoded  [][]byte
	findings []cloud.Finding

	// shape is nil until a lookup has given one that can be built on, and complete
	// says that that lookup succeeded.
	shape    *cloud.Shape
	complete bool
	// refused says that shape is all that the cloud will ever tell.
	refused bool
	// firstTried is when the first lookup began.
	firstTried time.Time
	// err is the outcome of the last lookup, which was for key.
	err error
	key string
	// due is zero until the first lookup ends. retry is the last pause after a failure.
	due     time.Time
	retry   time.Duration
	running bool

	// pricing follows the same tags and shape.
	pricing pricing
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

// forLoop offers the next zone in each of the autoscaler's loops. A turn for each call
// could skip a zone for good, since a loop asks several times and schedules on one answer.
func (t *template) forLoop(loop uint64) []byte {
	// The first loop is zero here, since a caller becomes the client only in its second.
	return t.encoded[(max(loop, 1)-1)%uint64(len(t.encoded))]
}

// standIn keeps what a failed lookup learned, for the group's tags to complete, unless
// an earlier lookup learned more or the next attempt is worth waiting for.
func (t *template) standIn(shape cloud.Shape, err error, wait time.Duration) {
	refused := errors.Is(err, cloud.ErrDenied) || errors.Is(err, cloud.ErrNotFound)
	if !t.complete && (refused || !t.refused && time.Since(t.firstTried) >= wait) {
		t.shape, t.refused = &shape, refused
	}
}

// shapeDue runs under locked.
func (g *group) shapeDue(now time.Time) bool {
	t := &g.template
	return !t.running && (!now.Before(t.due) || t.key != blueprintKey(g.last.Blueprint))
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
				read.group.lookUpShape(ctx, read.last, standInAfter)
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
		g.locked(func(time.Time) {
			if g.shapeDue(now) {
				g.template.running = true
				due = append(due, shapeLookup{g, g.last})
			} else if !g.template.running {
				next = clock.Earlier(next, g.template.due)
			}
		})
	}
	// Empty groups go first: for the others, the autoscaler copies a real Node.
	slices.SortStableFunc(due, func(a, b shapeLookup) int { return cmp.Compare(len(a.last.Machines), len(b.last.Machines)) })
	return due, next
}

// lookUpShape lets tags stand in once lookups have failed for as long as wait.
func (g *group) lookUpShape(ctx context.Context, read cloud.Group, wait time.Duration) {
	started := time.Now()
	lookupCtx, cancel := context.WithTimeout(ctx, shapeTimeout)
	defer cancel()
	shape, err := g.fleet.backend.Shape(lookupCtx, read)
	if ctx.Err() != nil {
		return
	}
	g.locked(func(now time.Time) {
		t := &g.template
		t.running, t.key, t.err = false, blueprintKey(read.Blueprint), err
		t.firstTried = cmp.Or(t.firstTried, started)
		if err == nil {
			t.shape, t.complete, t.retry, t.due = &shape, true, 0, now.Add(reshapeEvery)
		} else {
			t.retry = min(max(2*t.retry, shapeRetry), reshapeEvery)
			t.due = now.Add(t.retry)
			t.standIn(shape, err, wait)
		}
		g.rebuildTemplate()
		g.reportFindings(now)
	})
}

// rebuildTemplate joins the last shape and the current tags. It runs under locked.
func (g *group) rebuildTemplate() {
	t := &g.template
	var shape cloud.Shape
	if t.shape != nil {
		shape = *t.shape
	}
	g.readPriceTags(shape)
	nodes, findings, err := nodetemplate.BuildZones(g.last, shape)
	t.findings = slices.Concat(shape.Findings, findings)
	if err != nil || t.shape == nil {
		return
	}
	encoded := make([][]byte, len(nodes))
	for i, node := range nodes {
		if encoded[i], err = node.Marshal(); err != nil {
			return
		}
	}
	t.encoded, t.pricing.machine = encoded, price.Of(nodes[0].Status.Capacity)
}

// awaitShapes returns once every group has had one lookup of its shape and of its price,
// or at the deadline.
func (f *Fleet) awaitShapes(ctx context.Context, deadline time.Time) {
	const checkEvery = 10 * time.Millisecond
	untried := func(g *group) bool {
		return query(g, func(time.Time) bool {
			return g.template.due.IsZero() || g.needsPrice() && g.template.pricing.lookup.due.IsZero()
		})
	}
	for slices.ContainsFunc(f.all(), untried) && time.Now().Before(deadline) {
		if clock.Sleep(ctx, checkEvery) != nil {
			return
		}
	}
}

func blueprintKey(blueprint cloud.Blueprint) string {
	if blueprint == nil {
		return ""
	}
	return blueprint.Key()
}
