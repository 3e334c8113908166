// Package doctor checks a configuration by reading the cloud as the server would.
// It has no caller that could ask for a write, so it makes none.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/internal/drive/mirror"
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
	// Parts say where each part of it came from.
	Parts []nodetemplate.Part
	// Failures are the latest launches that failed, newest first.
	Failures []Failure
}

// Options say what to examine besides the backend.
type Options struct {
	IgnoreOptionTags bool
	TLS              server.TLSFiles
	// Sources are examined beside the backend, which may then be nil.
	Sources []server.Source
	// DiscoveryAlone has, by name, each source that has both kinds of group, without its named ones.
	DiscoveryAlone map[string]cloud.Backend
	// Nodes is checked if a group parks. With ReadOnly, a failure is only a warning.
	Nodes    cloud.Nodes
	ReadOnly bool
	// Pods and Store are checked, if they are set.
	Pods  cloud.Pods
	Store cloud.Store
	// Cluster, Server and StateDir, like Store, tell what the node templates have learned. Each may be unset.
	Cluster  mirror.Source
	Server   Server
	StateDir string
}

// NotStarted is the report on a configuration that serve would refuse.
func NotStarted(err error) Report {
	return Report{Findings: []cloud.Finding{{Severity: cloud.Error, Problem: err.Error(), Remedy: "correct the flags or the environment"}}}
}

// Examine reports on whatever it has learned by the time that ctx ends.
func Examine(ctx context.Context, backend cloud.Backend, options Options) Report {
	groups, sources := survey(ctx, backend, options)
	aboutNodes := groups.SurveyNodes(ctx, options.Cluster, remembered(ctx, groups.Traits().Name, options))
	status := groups.Status()
	var report Report
	for _, s := range sources {
		report.Findings = append(report.Findings, s.findings(ctx, status, options.DiscoveryAlone[s.Name])...)
	}
	report.Findings = append(report.Findings, status.Findings...)
	report.Findings = append(report.Findings, aboutNodes...)
	report.Findings = append(report.Findings, leftOutFindings(status)...)
	report.Findings = append(report.Findings, certificateFindings(options.TLS, time.Now())...)
	for _, group := range status.Groups {
		report.Groups = append(report.Groups, examineGroup(groups, group))
	}
	report.Findings = append(report.Findings, parkingFindings(ctx, sources, options)...)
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

func leftOutFindings(status fleet.Status) (findings []cloud.Finding) {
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
	group := Group{GroupStatus: status, Parts: groups.TemplateOf(status.ID).Parts}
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
