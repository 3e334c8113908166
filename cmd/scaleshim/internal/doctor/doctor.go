// Package doctor checks a configuration by reading the cloud as the server would.
// It has no caller that could ask for a write, so it makes none.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/internal/drive/notes"
	"github.com/scaleshim/scaleshim/internal/drive/report"
	"github.com/scaleshim/scaleshim/proto/debug"
	"github.com/scaleshim/scaleshim/server"
)

// Report is what Examine found.
type Report struct {
	// Findings concern the identity, the permissions and the set of groups.
	Findings []cloud.Finding
	Groups   []Group
}

// Group is one group that would be served.
type Group struct {
	fleet.GroupStatus
	// Template is nil if there is none, and a finding then says why.
	Template *corev1.Node
	// Failures are the latest launches that failed, newest first.
	Failures []Failure
}

// Options say what to examine besides the backend.
type Options struct {
	IgnoreOptionTags bool
	TLS              server.TLSFiles
	// DiscoveryAlone is the backend without its named groups, if it has both kinds.
	DiscoveryAlone cloud.Backend
	// Nodes is checked if a group parks. With ReadOnly, a failure is only a warning.
	Nodes    cloud.Nodes
	ReadOnly bool
	// Pods and Store are checked, if they are set.
	Pods  cloud.Pods
	Store cloud.Store
}

// NotStarted is the report on a configuration that serve would refuse.
func NotStarted(err error) Report {
	return Report{Findings: []cloud.Finding{{Severity: cloud.Error, Problem: err.Error(), Remedy: "correct the flags or the environment"}}}
}

// Examine reports on whatever it has learned by the time that ctx ends.
func Examine(ctx context.Context, backend cloud.Backend, options Options) Report {
	var (
		report  Report
		running sync.WaitGroup
	)
	running.Go(func() { report.Findings = backend.Examine(ctx) })
	groups := fleet.New(backend, fleet.Options{IgnoreOptionTags: options.IgnoreOptionTags, Prices: true})
	listErr := groups.Survey(ctx)
	running.Wait()

	status := groups.Status()
	report.Findings = append(report.Findings, discoveryFindings(status, listErr)...)
	report.Findings = append(report.Findings, certificateFindings(options.TLS, time.Now())...)
	for _, group := range status.Groups {
		report.Groups = append(report.Groups, examineGroup(groups, group))
	}
	// Without any group, there is an error already.
	if len(report.Groups) > 0 && options.DiscoveryAlone != nil {
		report.Findings = append(report.Findings, unusedDiscovery(ctx, options.DiscoveryAlone)...)
	}
	if len(report.Groups) > 0 {
		report.Findings = append(report.Findings, parkingFindings(ctx, backend, options)...)
	}
	if options.Pods != nil {
		if err := options.Pods.Check(ctx); err != nil {
			report.Findings = append(report.Findings, fleet.PodsFinding(err))
		}
	}
	if options.Store != nil {
		report.Findings = append(report.Findings, notes.Examine(ctx, options.Store)...)
	}
	report.Findings = append(report.Findings, readFailures(ctx, groups, report.Groups)...)
	return report
}

// AddServer adds why a running server says that groups cannot grow. Only it knows of a backoff,
// a denied write, or Nodes.
func (r Report) AddServer(status *debug.StatusResponse) {
	for _, served := range status.GetGroups() {
		i := slices.IndexFunc(r.Groups, func(g Group) bool { return g.ID == served.GetId() })
		if obstacle := report.Obstacle(served.GetCannotGrow()); i >= 0 && obstacle != "" {
			r.Groups[i].Findings = append(r.Groups[i].Findings, obstacle.Finding())
		}
	}
}

const discoveryRemedy = "check the region or resource group, and that the groups carry every tag in --node-group-auto-discovery"

// unusedDiscovery finds a mistake that the named groups would hide.
func unusedDiscovery(ctx context.Context, backend cloud.Backend) []cloud.Finding {
	switch found, err := backend.List(ctx); {
	case err != nil:
		return []cloud.Finding{{Severity: cloud.Warning, Problem: fmt.Sprintf("discovery could not be checked: %v", err), Remedy: retryRemedy}}
	case len(found) == 0:
		return []cloud.Finding{{
			Severity: cloud.Warning, Problem: "--node-group-auto-discovery matches no group, so only those in --nodes are served", Remedy: discoveryRemedy,
		}}
	}
	return nil
}

func discoveryFindings(status fleet.Status, listErr error) []cloud.Finding {
	var findings []cloud.Finding
	switch {
	case listErr != nil:
		findings = append(findings, cloud.Finding{
			Severity: cloud.Error,
			Problem:  fmt.Sprintf("the groups cannot be read: %v", listErr),
			Remedy:   "check the credentials, the permissions and the route to the cloud; for a slow one, raise --timeout",
		})
	case len(status.Groups)+len(status.LeftOut) == 0:
		findings = append(findings, cloud.Finding{
			Severity: cloud.Error,
			Problem:  "no group was found",
			Remedy:   discoveryRemedy,
		})
	}
	for _, group := range status.LeftOut {
		findings = append(findings, cloud.Finding{
			Severity: cloud.Error,
			Problem:  fmt.Sprintf("%s is left out: %s", group.ID, group.Reason),
			Remedy:   "correct that in the cloud, or remove the group from --nodes or from discovery",
		})
	}
	return findings
}

func examineGroup(groups *fleet.Fleet, status fleet.GroupStatus) Group {
	group := Group{GroupStatus: status}
	if missing := status.Placeholders + status.WrittenOff; missing > 0 {
		machines := status.Running + status.Booting + status.Failed
		group.Findings = append(group.Findings, cloud.Finding{
			Severity: cloud.Warning,
			Problem:  fmt.Sprintf("the cloud's desired size is %d, above its %d machines", status.Desired, machines),
			Remedy: fmt.Sprintf("unless it is scaling up now, set the size to %d; "+
				"otherwise the autoscaler waits one provision time for the rest", machines),
		})
	}
	var node corev1.Node
	if encoded, err := groups.Template(status.ID); err == nil && node.Unmarshal(encoded) == nil {
		group.Template = &node
	}
	return group
}

// Count returns the number of findings of one severity.
func (r Report) Count(severity cloud.Severity) int {
	n := 0
	add := func(findings []cloud.Finding) {
		for _, finding := range findings {
			if finding.Severity == severity {
				n++
			}
		}
	}
	add(r.Findings)
	for _, group := range r.Groups {
		add(group.Findings)
	}
	return n
}
