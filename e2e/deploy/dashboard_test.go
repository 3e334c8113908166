package deploy

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
)

var (
	sampleLine  = regexp.MustCompile(`(?m)^(\w+)(?:\{(.*)\})? (\S+)$`)
	legendLabel = regexp.MustCompile(`\{\{(\w+)\}\}`)
	labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	variables   = strings.NewReplacer("$cluster", "east", "$namespace", namespace, "$pod", "leader", "$group", workers+"|sold-out", "$__rate_interval", "5m")
)

// testDashboard has Prometheus evaluate every query on a real scrape. Each must give series
// that have the labels which its legend or its variable needs.
func testDashboard(t *testing.T, scraped string) {
	cluster.RequirePrograms(t, "promtool")
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	check(t, json.Unmarshal([]byte(read(t, repoPath("deploy/grafana/dashboard.json"))), &dashboard))

	var file strings.Builder
	file.WriteString("tests:\n- interval: 1m\n  input_series:\n")
	for _, sample := range sampleLine.FindAllStringSubmatch(scraped, -1) {
		value, err := strconv.ParseFloat(sample[3], 64)
		check(t, err)
		// Each series climbs to its real value, so that counters have a rate.
		series := fmt.Sprintf(`%s{cluster="east",namespace=%q,pod="leader",instance="a",%s}`, sample[1], namespace, sample[2])
		fmt.Fprintf(&file, "  - {series: %q, values: '0+%fx10'}\n", series, value/10)
	}
	file.WriteString("  promql_expr_test:\n")
	queries := 0
	wantSeries := func(expr string, labels ...string) {
		// NaN, as from an empty histogram, is no answer.
		expr = "(" + variables.Replace(expr) + ") > -Inf"
		for _, label := range labels {
			expr = fmt.Sprintf(`label_replace(%s, "lacks", "yes", %q, "")`, expr, label)
		}
		expr = fmt.Sprintf(`group by (lacks) (%s)`, expr)
		fmt.Fprintf(&file, "  - {expr: %q, eval_time: 10m, exp_samples: [{labels: '{}', value: 1}]}\n", expr)
		queries++
	}
	for _, variable := range dashboard.Templating.List {
		if match := labelValues.FindStringSubmatch(variable.Query); match != nil {
			wantSeries(match[1], match[2])
		} else if variable.Type != "datasource" {
			t.Errorf("the variable %q cannot be tested", variable.Query)
		}
	}
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			var labels []string
			for _, match := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
				labels = append(labels, match[1])
			}
			wantSeries(target.Expr, labels...)
		}
	}
	if len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard has no panel")
	}
	t.Log(queries, "queries:", run(t, "", "promtool", "test", "rules", write(t, filepath.Join(t.TempDir(), "queries.yaml"), file.String())))
}
