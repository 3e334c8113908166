package sources_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/sources"
	"github.com/scaleshim/scaleshim/vmss"
)

const clean = `sources:
  - name: west                  # its groups are named west/NAME
    region: us-west-2
    roleARN: arn:aws:iam::111122223333:role/scaleshim
    externalID: "007"
    nodes: ["0:10:gpu"]
    autoDiscovery: ["asg:tag=k8s.io/cluster-autoscaler/prod"]
  - name: east
    region: us-east-2
    nodes:
      - 0:10:gpu
`

func read(t *testing.T, provider, content string) ([]sources.Source, error) {
	path := filepath.Join(t.TempDir(), "sources.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return sources.Read(path, provider)
}

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

func TestAFileAsUsersSaveItGivesTheCleanResult(t *testing.T) {
	want := []sources.Source{{
		Name: "west", Nodes: []string{"0:10:gpu"}, Discovery: []string{"asg:tag=k8s.io/cluster-autoscaler/prod"},
		AWS: asg.Source{Region: "us-west-2", RoleARN: "arn:aws:iam::111122223333:role/scaleshim", ExternalID: "007"},
	}, {Name: "east", Nodes: []string{"0:10:gpu"}, AWS: asg.Source{Region: "us-east-2"}}}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(edited("\n", "\r\n"))
	for name, content := range map[string]string{
		"clean":            clean,
		"from Notepad":     "\ufeff" + edited("\n", "\r\n"),
		"from PowerShell":  wide,
		"no last newline":  strings.TrimSpace(clean),
		"trailing blanks":  edited("\n", " \t\n"),
		"from a template":  "---\n# Source: x\n---\n" + clean + "    roleARN:\n    externalID: ''\n    autoDiscovery: []\n---\n",
		"unquoted":         edited(`"`, ""),
		"without brackets": edited("[", "", "]", ""),
		"with an alias":    edited(`nodes: [`, `nodes: &n [`, "nodes:\n      - 0:10:gpu", "nodes: *n"),
		"with a merge":     edited("nodes:\n      - 0:10:gpu", "<<: {nodes: [0:10:gpu]}"),
		"as JSON with tabs": `{
	"sources": [
		{"name": "west", "region": "us-west-2", "roleARN": "arn:aws:iam::111122223333:role/scaleshim", "externalID": "007",
		"nodes": ["0:10:gpu"], "autoDiscovery": ["asg:tag=k8s.io/cluster-autoscaler/prod"]},
		{"name": "east", "region": "us-east-2", "nodes": ["0:10:gpu"]}]}`,
	} {
		if got, err := read(t, "aws", content); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v (%v)", name, got, err)
		}
	}
	for _, none := range []string{"", "# none yet\n", "sources:\n", "sources: []"} {
		if got, err := read(t, "aws", none); err != nil || len(got) > 0 {
			t.Errorf("%q: got %+v (%v)", none, got, err)
		}
	}
}

func TestAzureHasItsOwnKeys(t *testing.T) {
	const id = "5b5c1b00-0000-4000-8000-000000000002"
	got, err := read(t, "azure", "sources:\n- {name: b, resourceGroup: MC_b_(2), subscriptionID: "+id+", nodes: '0:3:Deallocate:gpu'}")
	want := []sources.Source{{Name: "b", Nodes: []string{"0:3:Deallocate:gpu"}, Azure: vmss.Source{SubscriptionID: id, ResourceGroup: "MC_b_(2)"}}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v)", got, err)
	}
	for content, want := range map[string]string{
		clean: "the keys here are name, resourceGroup, subscriptionID",
		"sources:\n- {name: b, resourceGroup: a/b}":                    "line 2: resourceGroup:",
		"sources:\n- {name: b, resourceGroup: b, subscriptionID: Dev}": "which is a UUID",
	} {
		if _, err := read(t, "azure", content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAMistakeIsRefusedWithItsLine(t *testing.T) {
	many := "sources:\n"
	for i := range sources.MaxSources + 1 {
		many += fmt.Sprintf("- {name: s%d, region: us-west-2, nodes: 0:1:g}\n", i)
	}
	for want, content := range map[string]string{
		`line 4: the key "roleArn" is unknown; the keys here are name, region, roleARN`:           edited("roleARN", "roleArn"),
		`line 10: the key "groups" is unknown`:                                                    edited("nodes:\n", "groups:\n"),
		`line 1: the key "source" is unknown`:                                                     edited("sources:", "source:"),
		`line 8: the source on line 2 is also called west`:                                        edited("name: east", "name: west"),
		`line 12: mapping key "region" already defined at line 9`:                                 clean + "    region: us-east-1\n",
		`line 2: name: a source's name has`:                                                       edited("name: west ", `name: "a/\e[2J"`),
		`line 8: the source has no name`:                                                          edited("name: east", "name:"),
		`line 3: region: "us-west-2a" is not a region`:                                            edited("us-west-2", "us-west-2a"),
		`line 8: the source east has no region`:                                                   edited("region: us-east-2", ""),
		`line 4: roleARN: "arn:aws:iam::1111:role/scaleshim" is not`:                              edited("111122223333", "1111"),
		`line 5: externalID: an external ID has`:                                                  edited("007", "two words"),
		`line 2: the source west has an externalID, and no roleARN`:                               edited("roleARN", "#"),
		`line 8: the source east has no groups`:                                                   edited("- 0:10:gpu", ""),
		`line 12: --nodes`:                                                                        clean + "      - 9:1:cpu\n",
		`line 11: it must be text`:                                                                edited("- 0:10:gpu", "- 0:10: gpu"),
		`line 13: a second document`:                                                              clean + "---\n" + clean,
		`line 1: this must be a mapping`:                                                          "- name: west\n",
		`line 2: sources: it must be a list`:                                                      "sources:\n  name: west\n",
		`line 2: found character that cannot start any token (text that was pasted may hold tabs`: "sources:\n\t- name: west\n",
		`non-breaking spaces`:                                                                     edited("name: west", "name:\u00a0west"),
		`line 102: there may be at most 100 sources`:                                              many,
		`larger than 256 KiB, from line 131073 on`:                                                strings.Repeat("#\n", sources.MaxBytes) + clean,
	} {
		if got, err := read(t, "aws", content); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("got %d sources and %v, want %q", len(got), err, want)
		}
	}
}
