package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/nodetemplate"
	"github.com/scaleshim/scaleshim/placeholder"
)

// shortTimeout is less than Azure often takes to answer a write.
const shortTimeout = 15 * time.Second

// findings are what an operator should know about the autoscaler's settings.
func (s session) findings() []cloud.Finding {
	if s.timeout == 0 || s.timeout >= shortTimeout {
		return nil
	}
	return []cloud.Finding{{
		Severity: cloud.Warning,
		Problem: fmt.Sprintf("the autoscaler's timeout for a call is %s, so a slow or throttled cloud can fail a scale-up",
			s.timeout.Round(time.Second)),
		Remedy: "set grpc_timeout: 30s in the autoscaler's --cloud-config file",
	}}
}

// panicShownFor keeps a panic in the status long enough for someone to look.
const panicShownFor = 24 * time.Hour

// readOptions follows a change of tags. It runs under locked.
func (g *group) readOptions() {
	g.options, g.optionFindings = nodetemplate.ParseOptions(g.last.Tags)
	if g.fleet.options.IgnoreOptionTags && g.options != (nodetemplate.Options{}) {
		g.options = nodetemplate.Options{}
		g.optionFindings = append(g.optionFindings, cloud.Finding{
			Severity: cloud.Info,
			Problem:  "the group's option tags are ignored, because of --ignore-option-tags",
		})
	}
}

// findings is everything that an operator should know about the group's settings.
// It runs under locked.
func (g *group) findings(now time.Time) []cloud.Finding {
	summary := g.ledger.Summarize(now, placeholder.Caller{})
	findings := slices.Concat(g.last.Findings, g.optionFindings, g.template.findings, g.priceFindings(), g.parkingFindings(summary))
	if summary.Foreign {
		findings = append(findings, cloud.Finding{
			Severity: cloud.Error,
			Problem: "the group has machines that are over an hour old, and none has a Node in this cluster, so it is " +
				"probably another cluster's; it is shown at a fixed size, and nothing in it is deleted",
			Remedy: "narrow --node-group-auto-discovery or --nodes; if the group is this cluster's, " +
				"make one of its machines join under its own provider ID, or delete the dead ones in the cloud",
		})
	}
	if summary.Unlisted > 0 && summary.WrittenOff > 0 {
		findings = append(findings, cloud.Finding{
			Severity: cloud.Info,
			Problem:  "the cloud's listing lacks machines that may still be working, so the size is not lowered for now",
		})
	}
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
