package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
	"github.com/scaleshim/scaleshim/placeholder"
)

const (
	// nodesTimeout bounds one round of looks at Nodes, which leaves a request time for its
	// write, and nodeReaders of them run at once.
	nodesTimeout = 2 * time.Second
	nodeReaders  = 8
	// deleteNodesWithin bounds the age of the reading by which a Node is deleted.
	deleteNodesWithin = 8 * time.Second
	// accessEvery is the pause between checks of the permission, and after a failed delete.
	accessEvery = time.Minute
)

var errNoNodeName = errors.New("neither the cloud nor the autoscaler has named the machine's Node")

// nodeLoop follows the Nodes of machines that have no power. It only reads, and calls
// Kubernetes only while some group parks.
func (f *Fleet) nodeLoop(ctx context.Context) {
	var accessAt time.Time
	for pause := time.Duration(0); clock.SleepOr(ctx, pause, f.wakeNodes) == nil; {
		groups := slices.DeleteFunc(f.withWriters(), func(g *group) bool { return !query(g, func(time.Time) bool { return g.parks() }) })
		if pause = idleFor; len(groups) == 0 {
			continue
		}
		if time.Since(accessAt) >= accessEvery {
			accessAt = time.Now()
			f.checkAccess(ctx)
		}
		for _, g := range groups {
			g.checkNodes(ctx, query(g, g.ledger.NodesToCheck))
		}
		pause = 0
		_ = clock.Sleep(ctx, f.traits.PollEvery)
	}
}

// checkAccess keeps the last verdict if the cluster does not answer.
func (f *Fleet) checkAccess(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, freshTimeout)
	defer cancel()
	if err := f.options.Parking.Nodes.Check(ctx); err == nil || errors.Is(err, cloud.ErrDenied) {
		f.nodeAccess.Store(&err)
	}
}

func (f *Fleet) nodesDenied() error {
	if err := f.nodeAccess.Load(); err != nil {
		return *err
	}
	return nil
}

// checkNodes tells the ledger what the cluster has, and returns the Nodes that it found, by
// the index of their query.
func (g *group) checkNodes(ctx context.Context, queries []placeholder.NodeQuery) []*cloud.Node {
	if len(queries) == 0 {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, nodesTimeout)
	defer cancel()
	asked, nodes := time.Now(), make([]*cloud.Node, len(queries))
	var readers errgroup.Group
	readers.SetLimit(nodeReaders)
	for i, q := range queries {
		readers.Go(func() (err error) {
			nodes[i], err = g.fleet.getNode(limited, q.Name)
			g.locked(func(now time.Time) {
				if err == nil {
					g.poll.once = g.ledger.NoteNode(asked, q, nodes[i]) || g.poll.once
				} else if !errors.Is(err, cloud.ErrDenied) {
					g.ledger.NoteNodeUnread(now, q)
				}
			})
			return err
		})
	}
	if err := readers.Wait(); ctx.Err() == nil {
		g.locked(func(now time.Time) {
			if err != nil && g.parking.getErr == nil {
				g.emit(Event{Kind: NodesUnread, Err: err})
			}
			g.parking.getErr = err
			g.reportFindings(now)
		})
	}
	g.fleet.wakePoll.send()
	g.wakeWriter.send()
	return nodes
}

// getNode returns nil if the cluster has no such Node.
func (f *Fleet) getNode(ctx context.Context, name string) (*cloud.Node, error) {
	if name == "" {
		return nil, errNoNodeName
	}
	switch node, err := f.options.Parking.Nodes.Get(ctx, name); {
	case errors.Is(err, cloud.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	default:
		return &node, nil
	}
}

// nodesToDelete runs under locked.
func (g *group) nodesToDelete(now time.Time) []placeholder.NodeQuery {
	return slices.DeleteFunc(g.ledger.NodesToCheck(now), func(q placeholder.NodeQuery) bool { return !g.ledger.MayDeleteNode(now, q) })
}

// deleteNodes is the job that deletes the Nodes of deallocated machines (rule "the old Node").
// As it has the group's turn, no start of ours can cross it. It gives way to a request: a
// delete that lands late is harmless, since it names the Node's UID.
func (g *group) deleteNodes(ctx context.Context) {
	if _, err := g.backgroundRead(ctx, cloud.Check); err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, deleteNodesWithin)
	defer cancel()
	g.giveWay(cancel)
	queries := query(g, g.nodesToDelete)
	for i, node := range g.checkNodes(ctx, queries) {
		q := queries[i]
		// The ledger may go by a later look than this one, whose preconditions would then fail.
		if node == nil || !node.Tainted || node.Ready || placeholder.Key(node.ProviderID) != placeholder.Key(q.ProviderID) ||
			!query(g, func(now time.Time) bool { return g.fleet.inCharge(now) && g.ledger.MayDeleteNode(now, q) }) {
			continue
		}
		err := g.fleet.options.Parking.Nodes.Delete(ctx, *node)
		if err != nil && errors.Is(ctx.Err(), context.Canceled) {
			return
		}
		g.locked(func(now time.Time) { g.recordNodeDelete(now, q, err) })
	}
}

// recordNodeDelete runs under locked.
func (g *group) recordNodeDelete(now time.Time, q placeholder.NodeQuery, err error) {
	if errors.Is(err, cloud.ErrConflict) {
		return // The next look decides again.
	}
	g.emit(Event{Kind: Wrote, Write: Write{Kind: WriteDeleteNode}, Machine: q.ProviderID, Reason: q.Name, Err: err})
	if g.parking.deleteErr = err; err != nil {
		g.parking.deleteNodesAt = now.Add(accessEvery)
	} else {
		g.ledger.NoteNode(now, q, nil)
	}
	g.reportFindings(now)
}
