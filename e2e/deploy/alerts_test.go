package deploy

import (
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
)

const alertTests = "testdata/alerts_test.yaml"

type alertRule struct {
	Alert, Expr string
	Annotations struct {
		Summary string
		Runbook string `json:"runbook_url"`
	}
}

// ruleFile cuts the rules out of their PrometheusRule, as docs/metrics.md says to.
func ruleFile(t *testing.T) string {
	t.Helper()
	_, rules, _ := strings.Cut(filledIn(t, "monitoring/alerts.yaml"), "\nspec:\n")
	return rules
}

func alertRules(t *testing.T) []alertRule {
	t.Helper()
	var file struct{ Groups []struct{ Rules []alertRule } }
	check(t, yaml.Unmarshal([]byte(ruleFile(t)), &file))
	if len(file.Groups) != 1 {
		t.Fatalf("there are %d groups of rules, want 1", len(file.Groups))
	}
	return file.Groups[0].Rules
}

func TestAlertsPassPromtool(t *testing.T) {
	cluster.RequirePrograms(t, "promtool")
	dir := t.TempDir()
	t.Log(run(t, "", "promtool", "check", "rules", write(t, filepath.Join(dir, "alerts.yaml"), ruleFile(t))))
	t.Log(run(t, "", "promtool", "test", "rules", write(t, filepath.Join(dir, "tests.yaml"), read(t, alertTests))))
}

func TestEveryAlertIsDocumentedAndTested(t *testing.T) {
	rules := alertRules(t)
	tests, runbooks := read(t, alertTests), read(t, repoPath("docs/runbooks.md"))
	for _, rule := range rules {
		if link := rule.Annotations.Runbook; !strings.HasSuffix(link, "/docs/runbooks.md#"+strings.ToLower(rule.Alert)) || section(t, runbooks, rule.Alert) == "" {
			t.Errorf("%s links to %q, which is not its runbook", rule.Alert, link)
		}
		if !strings.Contains(tests, "alertname: "+rule.Alert+"\n        exp_alerts:\n") {
			t.Errorf("no test in %s makes %s fire", alertTests, rule.Alert)
		}
	}
	if got := strings.Count(runbooks, "\n## "); got != len(rules) {
		t.Errorf("docs/runbooks.md has %d sections for %d alerts", got, len(rules))
	}
}
