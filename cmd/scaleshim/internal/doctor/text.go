package doctor

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
)

// String is the report as it is printed.
func (r Report) String() string {
	var p page
	p.WriteString("Cloud\n")
	p.findings(r.Findings)
	for _, group := range r.Groups {
		fmt.Fprintf(&p, "\nGroup %s\n", terminal.Line(group.ID))
		p.line("size", fmt.Sprintf("desired %d, minimum %d, maximum %d", group.Desired, group.Min, group.Max))
		p.price(group.Price)
		if group.Template != nil {
			p.template(group.Template, group.Parts)
		}
		for _, failure := range group.Failures {
			p.line("failure", failure.String())
		}
		p.findings(group.Findings)
	}
	fmt.Fprintf(&p, "\nGroups: %d. Errors: %d. Warnings: %d.\n", len(r.Groups), r.Count(cloud.Error), r.Count(cloud.Warning))
	return p.String()
}

type page struct{ strings.Builder }

func (p *page) line(heading, text string) {
	fmt.Fprintf(p, "  %-11s %s\n", heading, terminal.Line(text))
}

func (p *page) findings(findings []cloud.Finding) {
	for _, finding := range findings {
		p.line(finding.Severity.String(), finding.Problem)
		if finding.Remedy != "" {
			p.line("", "To fix it: "+finding.Remedy)
		}
	}
}

func (p *page) template(node *corev1.Node, parts []nodetemplate.Part) {
	p.line("capacity", resources(node.Status.Capacity))
	for _, origin := range []nodetemplate.Origin{nodetemplate.Predicted, nodetemplate.FromNodes, nodetemplate.Tagged} {
		var amounts []string
		for _, part := range parts {
			if part.Kind == cloud.ResourceTag && part.Origin == origin {
				amounts = append(amounts, part.Key+"="+part.Value)
			}
		}
		if len(amounts) > 0 {
			p.line("allocatable", fmt.Sprintf("%s (%s)", strings.Join(amounts, " "), origin))
		}
	}
	for _, part := range parts {
		if part.Kind != cloud.ResourceTag {
			p.line(part.KindName(), fmt.Sprintf("%s=%s (%s)", part.Key, part.Value, part.Origin))
		}
	}
}

func resources(list corev1.ResourceList) string {
	var pairs []string
	for name, quantity := range list {
		if !quantity.IsZero() {
			pairs = append(pairs, string(name)+"="+quantity.String())
		}
	}
	slices.Sort(pairs)
	return strings.Join(pairs, " ")
}
