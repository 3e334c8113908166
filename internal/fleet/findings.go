package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/nodetemplate"
	"github.com/scaleshim/scaleshim/placeholder"
)

// readOptions follows a change of tags. It needs g.mu.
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
// It needs g.mu.
func (g *group) findings() []cloud.Finding {
	findings := slices.Concat(g.last.Findings, g.optionFindings, g.template.findings)
	const remedy = "grant the permission or mend the setting that is named, or give the group cpu and memory resource tags"
	switch t := &g.template; {
	case t.due.IsZero():
	case t.encoded == nil:
		findings = append(findings, cloud.Finding{
			Severity: cloud.Error,
			Problem:  "there is no node template, so the group cannot grow from zero: " + t.whyMissing(),
			Remedy:   remedy,
		})
	case t.err != nil && t.complete:
		findings = append(findings, cloud.Finding{
			Severity: cloud.Warning,
			Problem:  "the node template is the last good one, since its lookup fails: " + brief(t.err),
			Remedy:   "grant the permission or mend the setting that is named",
		})
	case t.err != nil:
		findings = append(findings, cloud.Finding{
			Severity: cloud.Warning,
			Problem:  "the node template relies on resource tags, since its lookup fails: " + brief(t.err),
			Remedy:   "grant the permission or mend the setting that is named",
		})
	}
	return findings
}

// logFindings logs each finding once, and again only if it goes and comes back.
func (g *group) logFindings() {
	g.mu.Lock()
	findings, logged := g.findings(), g.logged
	g.logged = nil
	for _, finding := range findings {
		g.logged = append(g.logged, finding.Problem)
	}
	g.mu.Unlock()
	for _, finding := range findings {
		if !slices.Contains(logged, finding.Problem) {
			level := [...]slog.Level{cloud.Info: slog.LevelInfo, cloud.Warning: slog.LevelWarn, cloud.Error: slog.LevelError}
			g.log.Log(context.Background(), level[finding.Severity], "finding",
				"problem", fmt.Sprintf("%.2000s", finding.Problem), "remedy", finding.Remedy)
		}
	}
}
