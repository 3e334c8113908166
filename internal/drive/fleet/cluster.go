package fleet

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/mirror"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
	"github.com/scaleshim/scaleshim/placeholder"
)

// The reasons for which there is no view of the cluster, besides the mirror's own.
var (
	errNoCluster    = errors.New("no cluster is configured: run scaleshim in a pod with a service account, or pass --kubeconfig")
	errOtherCluster = errors.New("it has none of the autoscaler's Nodes, so it is another cluster's")
)

const viewRemedy = "let the pod's service account list and watch Nodes and pods, and check the route to the API server"

// maxUnknown of the Nodes that a loop names are enough to tell whose cluster the mirror shows.
const maxUnknown = 16

// cluster decides whether the mirror is believed (rule "the view").
type cluster struct {
	// mirror is nil if no cluster is configured.
	mirror *mirror.Mirror
	// isOthers says that the mirror lacked every Node of the autoscaler's last loop.
	isOthers atomic.Bool
	// health is nil while it is not known.
	health atomic.Pointer[Health]

	// knowsOne says that the mirror has had a Node that was named in this loop. Until then, unknown has those that it lacked.
	knowsOne atomic.Bool
	mu       sync.Mutex
	unknown  []placeholder.Node
}

// view returns the mirror, or why it is not to be believed just now.
func (c *cluster) view() (*mirror.Mirror, error) {
	if c.mirror == nil {
		return nil, errNoCluster
	}
	if err := c.mirror.Err(); err != nil {
		return nil, err
	}
	if c.isOthers.Load() {
		return nil, errOtherCluster
	}
	return c.mirror, nil
}

func (c *cluster) knows(node placeholder.Node) bool {
	return c.mirror.Node(node.Name, node.ProviderID) != nil
}

// noteNamed follows a Node that an autoscaler has asked about.
func (c *cluster) noteNamed(node placeholder.Node) {
	// A name alone could be the same in two clusters.
	isEvidence := node.Kind == placeholder.Real && node.ProviderID != ""
	if c.mirror == nil || !isEvidence || c.knowsOne.Load() {
		return
	}
	if c.knows(node) {
		c.knowsOne.Store(true)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unknown) < maxUnknown {
		c.unknown = append(c.unknown, node)
	}
}

// judgeLastLoop looks again for the Nodes that were unknown, since the mirror may have been a moment behind.
func (c *cluster) judgeLastLoop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	knewOne := c.knowsOne.Swap(false)
	c.isOthers.Store(!knewOne && len(c.unknown) > 0 && !slices.ContainsFunc(c.unknown, c.knows))
	c.unknown = nil
}

// findings say why a cluster that is configured is not used.
func (c *cluster) findings(isStarting bool) []cloud.Finding {
	_, err := c.view()
	if err == nil || c.mirror == nil || (isStarting && errors.Is(err, mirror.ErrLoading)) {
		return nil
	}
	remedy := viewRemedy
	if errors.Is(err, errOtherCluster) {
		remedy = "give scaleshim the same --kubeconfig as the autoscaler"
	}
	return []cloud.Finding{{
		Severity: cloud.Warning,
		Problem:  "the view of the cluster is not used, so a Node counts as usable as soon as it registers: " + text.Brief(err),
		Remedy:   remedy,
	}}
}

// clusterFindings are about the view, and about the autoscaler's opinion of the cluster.
func (f *Fleet) clusterFindings() []cloud.Finding {
	findings := append(f.cluster.health.Load().findings(), f.cluster.findings(time.Since(f.startedAt) < timers.Loop)...)
	if view, err := f.cluster.view(); err == nil {
		findings = append(findings, f.gapFindings(view)...)
	}
	return findings
}

// clusterLoop runs the watch, and does each second what follows from the view and has no call to prompt it.
func (f *Fleet) clusterLoop(ctx context.Context) {
	if f.cluster.mirror == nil {
		return
	}
	// The watch outlasts ctx, as the writes do that a stop finishes.
	f.spawn(func() { f.options.Cluster.Watch(f.calls, f.cluster.mirror) })
	var logged []cloud.Finding
	var waiting waitingDeletes
	for wait.Sleep(ctx, timers.Moment) == nil {
		now := time.Now()
		f.cluster.health.Store(f.judgeHealth(now))
		waiting = f.spareUntainted(waiting)
		f.learnTemplates(now)
		findings := f.clusterFindings()
		for _, finding := range findings {
			// The words of a problem change with its numbers, and those of its remedy do not.
			if !slices.ContainsFunc(logged, func(old cloud.Finding) bool { return old.Remedy == finding.Remedy }) {
				f.reporter.Publish(news.Event{At: now, Kind: news.Found, Finding: finding})
			}
		}
		logged = findings
	}
}
