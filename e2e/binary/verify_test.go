package binary

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/sim"
)

// testVerify covers the question and the report. A whole run takes minutes, so
// internal/backend/verify makes those in virtual time.
func testVerify(t *testing.T, m machine) {
	const id = "sandbox"
	m.cloud.AddGroup(sim.GroupSpec{Name: id, Max: 2, Undiscovered: true})
	m.cloud.SetTag(id, "scaleshim-sandbox", "true")
	m.cloud.SetListPrice(id, 0, 0.25)
	m.cloud.(interface{ Deny(...string) }).Deny("SetDesiredCapacity", "Microsoft.Compute/virtualMachineScaleSets/write")
	args := slices.DeleteFunc(slices.Clone(m.Args), func(arg string) bool { return !strings.HasPrefix(arg, "--cloud-") })
	for _, answer := range []string{"", "no\n", "Y\r\n"} {
		var report, progress bytes.Buffer
		cmd := exec.Command(m.binary, append([]string{"verify", id, "-o", "json"}, args...)...)
		cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = m.Env, strings.NewReader(answer), &report, &progress
		if err := cmd.Run(); err == nil {
			t.Errorf("the answer %q ends well", answer)
		}
		wantText(t, progress.String(), "0.50 an hour", "Go on?")
		calls := m.cloud.Calls()
		if writes := calls["SetDesiredCapacity"] + calls["UpdateScaleSet"]; answer != "Y\r\n" {
			if writes > 0 || report.Len() > 0 {
				t.Errorf("the answer %q gives %d writes and %s", answer, writes, &report)
			}
			continue
		}
		wantText(t, report.String(), `"result": "denied"`, `"leftEmpty": true`, `"finished": false`)
		if !json.Valid(report.Bytes()) || strings.Contains(report.String(), id) {
			t.Errorf("the report is:\n%s", &report)
		}
	}
}
