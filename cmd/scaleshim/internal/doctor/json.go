package doctor

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
)

// These types are the JSON output. A list is never null, so that jq can iterate it.
type (
	reportJSON struct {
		Errors   int           `json:"errors"`
		Warnings int           `json:"warnings"`
		Findings []findingJSON `json:"findings"`
		Groups   []groupJSON   `json:"groups"`
	}
	findingJSON struct {
		Severity string `json:"severity"`
		Problem  string `json:"problem"`
		Remedy   string `json:"remedy"`
	}
	groupJSON struct {
		ID       string        `json:"id"`
		Min      int           `json:"minSize"`
		Max      int           `json:"maxSize"`
		Desired  int           `json:"desired"`
		Template *templateJSON `json:"template"`
		Price    *priceJSON    `json:"price,omitempty"`
		Failures []failureJSON `json:"recentFailures"`
		Findings []findingJSON `json:"findings"`
	}
	templateJSON struct {
		Capacity    corev1.ResourceList `json:"capacity"`
		Allocatable corev1.ResourceList `json:"allocatable"`
		Labels      map[string]string   `json:"labels"`
		Taints      []corev1.Taint      `json:"taints"`
		Parts       []partJSON          `json:"parts"`
	}
	partJSON struct {
		Kind   string              `json:"kind"`
		Key    string              `json:"key"`
		Value  string              `json:"value"`
		Origin nodetemplate.Origin `json:"origin"`
	}
	failureJSON struct {
		Code           string    `json:"code"`
		Message        string    `json:"message"`
		OutOfResources bool      `json:"outOfResources"`
		Started        time.Time `json:"started,omitzero"`
	}
)

// JSON is the report for programs.
func (r Report) JSON() (string, error) {
	report := reportJSON{r.Count(cloud.Error), r.Count(cloud.Warning), findingsJSON(r.Findings), []groupJSON{}}
	for _, g := range r.Groups {
		group := groupJSON{ID: g.ID, Min: g.Min, Max: g.Max, Desired: g.Desired, Failures: []failureJSON{}, Findings: findingsJSON(g.Findings)}
		group.Price = newPriceJSON(g.Price)
		if node := g.Template; node != nil {
			group.Template = &templateJSON{node.Status.Capacity, node.Status.Allocatable, node.Labels, append([]corev1.Taint{}, node.Spec.Taints...), []partJSON{}}
			for _, part := range g.Parts {
				group.Template.Parts = append(group.Template.Parts, partJSON{part.KindName(), part.Key, part.Value, part.Origin})
			}
		}
		for _, f := range g.Failures {
			group.Failures = append(group.Failures, failureJSON{f.Code, f.Message, f.Class == cloud.OutOfResources, f.Started.UTC()})
		}
		report.Groups = append(report.Groups, group)
	}
	encoded, err := json.MarshalIndent(report, "", "  ")
	return terminal.JSON(string(encoded)) + "\n", err
}

func findingsJSON(findings []cloud.Finding) []findingJSON {
	list := []findingJSON{}
	for _, f := range findings {
		list = append(list, findingJSON{f.Severity.String(), f.Problem, f.Remedy})
	}
	return list
}
