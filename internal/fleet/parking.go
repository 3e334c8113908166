package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

const (
	// parkEvery is the pace at which Azure takes a set's deallocations. A delete that comes
	// sooner waits for up to maxParkWait, to share a call with others.
	parkEvery   = 15 * time.Second
	maxParkWait = 10 * time.Second
)

// Parking is what the groups that park need.
type Parking struct {
	Nodes cloud.Nodes
	// Max and MaxAge are those of placeholder.Config.
	Max    int
	MaxAge time.Duration
}

// parking is a group's part in parking. It is reached through locked.
type parking struct {
	// parkedAt is when machines were last sent to be parked.
	parkedAt time.Time
	// deleteNodesAt and restartAt are the earliest times for those jobs.
	deleteNodesAt, restartAt time.Time
	// getErr and deleteErr are why the latest such call to Kubernetes failed, if it did.
	getErr, deleteErr error
}

// parker is nil if no group can park.
func (f *Fleet) parker() cloud.Parker {
	parker, _ := f.backend.(cloud.Parker)
	if f.options.Parking.Nodes == nil {
		return nil
	}
	return parker
}

// parks runs under locked.
func (g *group) parks() bool { return g.last.Parks && g.fleet.parker() != nil }

// inCharge reports whether this process may clean up unasked (rule "requests").
func (f *Fleet) inCharge(now time.Time) bool { return f.isLeading(now) && !isClosed(f.stopping) }

// gatherParks holds a delete back, for half of its time at most. It runs under locked.
func (g *group) gatherParks(now time.Time, r *request) {
	if now.Sub(g.parking.parkedAt) < parkEvery && len(g.ledger.NodesToPark(r.nodes)) > 0 {
		r.notBefore = now.Add(min(r.retryUntil.Sub(now)/2, maxParkWait))
	}
}

// checkNodesToPark looks at the Nodes of the queued deletes, and of those that join them meanwhile.
func (g *group) checkNodesToPark(ctx context.Context) {
	var checked []placeholder.NodeQuery
	for g.fleet.nodesDenied() == nil {
		var queries []placeholder.NodeQuery
		g.locked(func(time.Time) {
			for _, r := range g.queue.requests {
				queries = append(queries, g.ledger.NodesToPark(r.nodes)...)
			}
		})
		queries = slices.DeleteFunc(queries, func(q placeholder.NodeQuery) bool { return slices.Contains(checked, q) })
		if len(queries) == 0 {
			return
		}
		g.checkNodes(ctx, queries)
		checked = append(checked, queries...)
	}
}

// sendRemovals parks the machines that the batch says to, and deletes the others.
func (g *group) sendRemovals(ctx context.Context, read cloud.Group, batch *placeholder.Batch) []cloud.RemovalResult {
	results := make([]cloud.RemovalResult, len(batch.Removals))
	for _, parks := range []bool{false, true} {
		var (
			indexes  []int
			removals []cloud.Removal
		)
		for i, removal := range batch.Removals {
			if batch.Parks(i) == parks {
				indexes, removals = append(indexes, i), append(removals, removal)
			}
		}
		if len(removals) == 0 {
			continue
		}
		remove := g.fleet.backend.Delete
		if parks {
			remove = g.fleet.parker().Park
			g.locked(func(now time.Time) { g.parking.parkedAt = now })
		}
		for i, result := range remove(ctx, read, removals) {
			results[indexes[i]] = result
		}
	}
	return results
}

// nextParkingJob returns a job that is due, if there is one. It runs under locked.
func (g *group) nextParkingJob(now time.Time, isDue func(time.Time) bool) job {
	p := &g.parking
	switch {
	case !g.parks() || !g.fleet.inCharge(now):
	case len(g.ledger.DroppedStarts()) > 0 && isDue(p.restartAt):
		p.restartAt = now.Add(g.fleet.traits.PollEvery)
		return g.startAgain
	case len(g.nodesToDelete(now)) > 0 && isDue(p.deleteNodesAt):
		p.deleteNodesAt = now.Add(g.fleet.traits.PollEvery)
		return g.deleteNodes
	case g.ledger.PlanRemovals().AddRetired(now) && isDue(g.queue.resendAt):
		g.queue.resendAt = now.Add(g.fleet.traits.ListEvery)
		return g.deleteMachines
	}
	return nil
}

// parkingFindings runs under locked.
func (g *group) parkingFindings(summary placeholder.Summary) (findings []cloud.Finding) {
	const grant = "let the pod's service account, or the user of --kubeconfig, get and delete Nodes"
	note := func(severity cloud.Severity, problem, remedy string) {
		findings = append(findings, cloud.Finding{Severity: severity, Problem: problem, Remedy: remedy})
	}
	switch denied := g.fleet.nodesDenied(); {
	case !g.last.Parks:
	case !g.parks():
		note(cloud.Warning, "the group asks for parking, which this server was built without, so scale-down deletes its machines",
			"set Parking in the server's options")
	case denied != nil:
		note(cloud.Error, "parking is refused, so scale-down deletes machines: "+brief(denied), grant)
	case g.parking.getErr != nil:
		note(cloud.Warning, "Nodes cannot be read, so machines are bought instead of starting parked ones",
			"restore the route to the API server, and "+grant)
	case g.parking.deleteErr != nil && summary.Parked > 0:
		note(cloud.Warning, "the Node of a parked machine cannot be deleted, so machines are bought instead of starting it", grant)
	}
	if summary.Blocked > 0 {
		note(cloud.Warning, fmt.Sprintf("a parked machine is not started, since a Node with another provider ID has its name (%d in all)", summary.Blocked),
			"delete that Node if it is stale, or else the parked machine")
	}
	return findings
}

// wasSent reports whether a write has taken effect, or may have.
func wasSent(err error) bool { return err == nil || errors.Is(err, cloud.ErrAmbiguous) }
