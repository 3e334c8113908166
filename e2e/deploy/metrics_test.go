package deploy

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/manual"
	"github.com/scaleshim/scaleshim/sim/testcert"
)

// metric is a family, less its name. Labels are sorted.
type metric struct {
	Type, Help string
	Labels     []string
}

func metricsPage(t *testing.T) string {
	t.Helper()
	return read(t, repoPath("docs/metrics.md"))
}

// section returns what lies under a second-level heading.
func section(t *testing.T, page, heading string) string {
	t.Helper()
	_, rest, found := strings.Cut(page, "\n## "+heading+"\n")
	if !found {
		t.Fatalf("the page has no section %q", heading)
	}
	text, _, _ := strings.Cut(rest, "\n## ")
	return text
}

// rowNames returns the code that begins each row of the text's tables, sorted.
func rowNames(text string) []string {
	var names []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\|").FindAllStringSubmatch(text, -1) {
		names = append(names, row[1])
	}
	slices.Sort(names)
	return names
}

func TestMetrics(t *testing.T) {
	served, scraped := everyMetric(t)

	t.Run("answer every query of the dashboard", func(t *testing.T) { testDashboard(t, scraped) })

	t.Run("are as documented", func(t *testing.T) {
		manual.Generated(t, repoPath("docs/metrics.md"), metricTable(served))
	})

	t.Run("include all that the alerts name", func(t *testing.T) {
		for _, rule := range alertRules(t) {
			labels := []string{"cluster"} // Prometheus adds it.
			for _, name := range regexp.MustCompile(`\b(scaleshim|grpc)_\w+`).FindAllString(rule.Expr, -1) {
				if _, ok := served[name]; !ok {
					t.Errorf("%s reads %s, which is not served", rule.Alert, name)
				}
				labels = append(labels, served[name].Labels...)
			}
			for _, use := range regexp.MustCompile(`\$labels\.(\w+)|(\w+)!?=~?"`).FindAllStringSubmatch(rule.Expr+rule.Annotations.Summary, -1) {
				if label := use[1] + use[2]; !slices.Contains(labels, label) {
					t.Errorf("%s uses the label %s, and its metrics have only %v", rule.Alert, label, labels)
				}
			}
		}
	})
}

// metricTable leaves out the families of gRPC's middleware, which have their own documentation.
func metricTable(served map[string]metric) string {
	table := "| Name | Type | Labels | Meaning |\n|---|---|---|---|\n"
	for _, name := range slices.Sorted(maps.Keys(served)) {
		if m := served[name]; !strings.HasPrefix(name, "grpc_") {
			table += manual.Row("`"+name+"`", m.Type, strings.Join(m.Labels, ", "), m.Help)
		}
	}
	return table
}

// everyMetric scrapes the real binary, after the events without which some families
// have no series: a write, a failure and a registration. It also returns the text of the
// scrape that has no TLS.
func everyMetric(t *testing.T) (served map[string]metric, scraped string) {
	binary, in := cluster.BuildShim(t), plainInstall(t, "aws")
	const soldOut = "sold-out"
	sources := write(t, filepath.Join(t.TempDir(), "sources.yaml"), "sources: [{name: west, region: us-west-2, nodes: '0:5:foreign'}]")
	shim := in.startSidecar(t, binary, []sim.GroupSpec{
		{Name: workers, Max: 1}, {Name: soldOut, Max: 5, Launch: sim.Launch{Outcome: sim.StockOut}},
	}, "--prices", "--sources="+sources, "--state-configmap=notes")
	conn, err := grpc.NewClient(shim.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	defer conn.Close()
	client, ctx := externalgrpc.NewCloudProviderClient(conn), t.Context()

	for range 2 {
		_, err = client.Refresh(ctx, &externalgrpc.RefreshRequest{})
		check(t, err)
	}
	for _, group := range []string{workers, soldOut} {
		_, err = client.NodeGroupIncreaseSize(ctx, &externalgrpc.NodeGroupIncreaseSizeRequest{Id: group, Delta: 1})
		check(t, err)
	}
	shim.Await(t, func() error {
		_, text := shim.get(t, "/metrics")
		return want("booting machines", strings.Count(text, `state="booting"} 1`), 1)
	})
	machine := shim.cloud.State(workers).Working()[0]
	_, err = client.NodeGroupForNode(ctx, &externalgrpc.NodeGroupForNodeRequest{
		Node: &externalgrpc.ExternalGrpcNode{Name: nodeName(machine), ProviderID: machine.ProviderID},
	})
	check(t, err)
	shim.AwaitLog(t, "capacity failed")

	_, scraped = shim.get(t, "/metrics")
	served = shim.scrape(t)
	withTLS := in.startSidecar(t, binary, oneEmptyGroup, newSecret(t, testcert.NewAuthority(t)).flags()...).scrape(t)
	maps.Copy(withTLS, served)
	served = withTLS

	watching := in.startSidecar(t, binary, oneEmptyGroup, "--kubeconfig="+emptyCluster(t))
	watching.Await(t, func() error {
		_, text := watching.get(t, "/metrics")
		return want("verdicts on the cluster's health", strings.Count(text, "\nscaleshim_autoscaler_halted 0"), 1)
	})
	withView := watching.scrape(t)
	maps.Copy(withView, served)
	return withView, scraped
}

// emptyCluster returns the kubeconfig of an API server that has no Node, no pod and nothing else.
func emptyCluster(t *testing.T) string {
	lists := map[string]string{"/api/v1/nodes": "NodeList", "/api/v1/pods": "PodList"}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch query := r.URL.Query(); {
		case lists[r.URL.Path] == "":
			w.WriteHeader(http.StatusNotFound)
		case query.Has("sendInitialEvents"):
			w.WriteHeader(http.StatusUnprocessableEntity)
		case query.Has("watch"):
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			fmt.Fprintf(w, `{"apiVersion":"v1","kind":%q}`, lists[r.URL.Path])
		}
	}))
	t.Cleanup(server.Close)
	const kubeconfig = "current-context: a\ncontexts: [{name: a, context: {cluster: a}}]\nclusters: [{name: a, cluster: {server: %q}}]\n"
	return write(t, filepath.Join(t.TempDir(), "kubeconfig"), fmt.Sprintf(kubeconfig, server.URL))
}

// scrape leaves out the client library's own families.
func (s sidecar) scrape(t *testing.T) map[string]metric {
	t.Helper()
	_, text := s.get(t, "/metrics")
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	check(t, err)
	served := map[string]metric{}
	for name, family := range families {
		if strings.HasPrefix(name, "go_") || strings.HasPrefix(name, "process_") {
			continue
		}
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		slices.Sort(labels)
		served[name] = metric{strings.ToLower(family.GetType().String()), family.GetHelp(), labels}
	}
	return served
}

func TestLogLinesAreAsDocumented(t *testing.T) {
	call := regexp.MustCompile(`\blog\.(?:(?:Debug|Info|Warn|Error)\(|Log\([^"\n]*)"([^"]+)"`)
	// The middleware writes this one.
	logged := []string{"finished call"}
	for _, dir := range []string{"cmd/scaleshim", "server", "internal/drive/fleet", "internal/drive/report"} {
		check(t, filepath.WalkDir(repoPath(dir), func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				for _, match := range call.FindAllStringSubmatch(read(t, path), -1) {
					logged = append(logged, match[1])
				}
			}
			return err
		}))
	}
	slices.Sort(logged)
	if diff := cmp.Diff(rowNames(section(t, metricsPage(t), "The log")), slices.Compact(logged)); diff != "" {
		t.Errorf("-docs/metrics.md +source:\n%s", diff)
	}
}
