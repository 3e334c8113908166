package fleet

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/nodetemplate"
	"github.com/scaleshim/scaleshim/placeholder"
)

// panicShownFor keeps a panic in the status long enough for someone to look.
const panicShownFor = 24 * time.Hour

// readOptions follows a change of tags. It runs under locked.
func (g *group) readOptions() {
	g.options, g.optionFindings = nodetemplate.ParseOptions(g.last.Tags)
	switch {
	case g.options == nodetemplate.Options{}:
	case g.fleet.options.IgnoreOptionTags:
		g.options = nodetemplate.Options{}
		g.optionFindings = append(g.optionFindings, cloud.Finding{
			Severity: cloud.Info,
			Problem:  "the group's option tags are ignored, because of --ignore-option-tags",
		})
	case g.options.NeedReply(placeholder.DefaultProvisionTime):
		g.optionFindings = append(g.optionFindings, cloud.Finding{
			Severity: cloud.Warning,
			Problem: "the group has option tags, which make Cluster Autoscaler 1.35 and later count " +
				"a Node that is still starting as broken, and buy another",
			Remedy: "remove the autoscaling-options tags, or pass --ignore-option-tags",
		})
	}
}

// findings is everything that an operator should know about the group's settings.
// It runs under locked.
func (g *group) findings(now time.Time) []cloud.Finding {
	findings := slices.Concat(g.last.Findings, g.optionFindings, g.template.findings)
	if now.Sub(g.panickedAt) < panicShownFor {
		findings = append(findings, cloud.Finding{
			Severity: cloud.Error,
			Problem:  "scaleshim met a bug while working on the group, and may be wrong about it",
			Remedy:   "report the stack trace in the log, and restart scaleshim if the bug recurs",
		})
	}
	if lookup, troubled := g.template.trouble(); troubled {
		lookup.Problem += ": " + g.template.whyMissing()
		findings = append(findings, lookup)
	}
	return findings
}

// trouble describes a lookup that failed or gave too little, all but its cause.
func (t *template) trouble() (finding cloud.Finding, troubled bool) {
	finding = cloud.Finding{Severity: cloud.Warning, Remedy: "grant the permission, fix the setting or open the route that the error names"}
	switch {
	case t.due.IsZero(), t.encoded != nil && t.err == nil:
		return finding, false
	case t.encoded == nil:
		finding.Severity, finding.Problem = cloud.Error, "there is no node template, so the group cannot grow from zero"
		finding.Remedy += ", or give the group cpu and memory resource tags"
	case t.complete:
		finding.Problem = "the node template is the last good one, since its lookup fails"
	default:
		finding.Problem = "the node template relies on resource tags, since its lookup fails"
	}
	return finding, true
}

// reportFindings publishes each finding once, and again only if it goes and comes
// back. It runs under locked.
func (g *group) reportFindings(now time.Time) {
	findings := g.findings(now)
	problems := make([]string, len(findings))
	for i, finding := range findings {
		problems[i] = finding.Problem
	}
	if lookup, troubled := g.template.trouble(); troubled {
		// Its cause holds a request ID, which differs each time.
		problems[len(problems)-1] = lookup.Problem
	}
	for i, finding := range findings {
		if !slices.Contains(g.reported, problems[i]) {
			g.emit(Event{Kind: Found, Finding: finding})
		}
	}
	g.reported = problems
}
