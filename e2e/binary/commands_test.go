package binary

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/proto/debug"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/testcert"
)

func testDemo(t *testing.T, m machine) {
	m.Env = []string{"AWS_EC2_METADATA_DISABLED=true"}
	m.want(t, []string{"demo", "--exit", "--address=127.0.0.1:0", "--cloud-provider=" + m.name}, 0,
		"is simulated", m.stockOutCode(), "preferred: desired size 0, 0 machines", "fallback: desired size 2, 2 machines")
}

func testServeAndStatus(t *testing.T, m machine) {
	const hostile = "InsufficientInstanceCapacity - no room \u009b2J\u007f\u202e"
	m.cloud.AddGroup(sim.GroupSpec{Name: "pool", Max: 3, Running: 1, Launch: sim.Launch{Outcome: sim.StockOut, Message: hostile}})
	shim := cluster.StartShim(t, m.binary, m.Env, append(m.Args, "--log-format=json")...)
	_, err := dial(t, shim.Address).NodeGroupIncreaseSize(t.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: "pool", Delta: 2})
	check(t, err)
	shim.AwaitLog(t, "capacity failed")

	status := []string{"status", "--address=" + shim.Address}
	table := m.want(t, append(status, "pool"), 0, "PLACEHOLDERS", m.stockOutCode()+" (", "TIME LEFT", "no room", "no: at-maximum",
		"failing since", "no autoscaler has called")
	events := []string{"events", "--address=" + shim.Address}
	table += m.want(t, append(events, "pool", "--since=1h"), 0, "asked to grow the group by 2", "increase the size from 1 to 3: ok", m.stockOutCode())
	var history debug.EventsResponse
	check(t, protojson.Unmarshal([]byte(m.want(t, append(events, "-o", "json"), 0)), &history))
	if !slices.ContainsFunc(history.GetEvents(), func(e *debug.Event) bool { return e.GetWrite().GetTo() == 3 }) {
		t.Errorf("the JSON holds %v", &history)
	}
	m.want(t, append(events, "--since=2999-01-01T00:00:00Z"), 0, "No events")
	m.want(t, append(events, "nope"), 1, "no such node group")
	document := m.want(t, append(status, "-o", "json"), 0)
	var parsed debug.StatusResponse
	check(t, protojson.Unmarshal([]byte(document), &parsed))
	if group := parsed.GetGroups()[0]; group.GetTarget() != 3 || !strings.HasSuffix(group.GetLastFailure().GetMessage(), "\u009b2J\u007f\u202e") {
		t.Errorf("the JSON holds %v", group)
	}
	if i := strings.IndexFunc(table+document+shim.Log(), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }); i >= 0 {
		t.Errorf("an unprintable character is at %d of %q", i, table+document+shim.Log())
	}
	doctor := []string{"doctor", "--from-server", "--server-address=" + shim.Address}
	m.want(t, doctor, 0, "Group pool", "failure", m.stockOutCode(), "cannot grow: it is at its maximum size")
	m.want(t, []string{"report", "--address=" + shim.Address}, 0, "when this scaleshim started", "DELIVERED", m.stockOutCode())
	var delivered debug.ReportResponse
	check(t, protojson.Unmarshal([]byte(m.want(t, []string{"report", "--address=" + shim.Address, "-o", "json"}, 0)), &delivered))
	if failures := delivered.GetGroups()[0].GetFailures(); len(failures) != 1 || failures[0].GetCode() != m.stockOutCode() {
		t.Errorf("the report's JSON holds %v", &delivered)
	}
	m.want(t, append(doctor, "--nodes=0:1:absent"), 1, "absent is left out")
	var report struct {
		Groups []struct {
			RecentFailures []struct{ Code string }
		}
	}
	check(t, json.Unmarshal([]byte(m.want(t, append(doctor, "-o", "json"), 0)), &report))
	if failures := report.Groups[0].RecentFailures; len(failures) != 1 || failures[0].Code != m.stockOutCode() {
		t.Errorf("doctor's JSON has the failures %v", failures)
	}
	// The default timeout of an autoscaler is too short.
	autoscaler := dial(t, shim.Address)
	for range 2 {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		_, err = autoscaler.Refresh(ctx, &pb.RefreshRequest{})
		cancel()
		check(t, err)
	}
	m.want(t, status, 0, "the autoscaler last called", "set grpc_timeout: 30s")
	m.want(t, append(status, "pool", "-o", "json"), 0, `"autoscalerLastCall"`, `"remedy": "set grpc_timeout: 30s`)
	m.want(t, append(status, "nope"), 1, "no such node group")
	m.want(t, []string{"__complete", "status", "--address=" + shim.Address, ""}, 0, "pool\n")

	if ended := shim.Terminate(t); !ended.Success() {
		t.Errorf("SIGTERM ends it with %v", ended)
	}
	for line := range strings.Lines(shim.Log()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, armsim.ClientSecret) {
			t.Errorf("the log has the line %s", line)
		}
	}
	m.want(t, status, 1, "asking the scaleshim at "+shim.Address)
	m.want(t, append(doctor, "-o", "json"), 1, `"problem": "asking the scaleshim at `, `"errors": 1`)
}

func testMutualTLS(t *testing.T, m machine) {
	m.cloud.AddGroup(sim.GroupSpec{Name: "pool", Max: 3})
	authority := testcert.NewAuthority(t)
	own, caller, foreign := authority.Issue(t), authority.Issue(t), testcert.NewAuthority(t).Issue(t)
	shim := cluster.StartShim(t, m.binary, m.Env, append(m.Args, "--tls-cert="+own.Cert, "--tls-key="+own.Key, "--tls-client-ca="+authority.Cert)...)
	as := func(id testcert.Identity) []string {
		return []string{"status", "--address=" + shim.Address, "--tls-ca=" + authority.Cert, "--tls-cert=" + id.Cert, "--tls-key=" + id.Key}
	}
	m.want(t, as(caller), 0, "pool")
	m.want(t, as(foreign), 1)
	m.want(t, as(caller)[:2], 1)
	shim.AwaitLog(t, "a TLS handshake failed")
	m.want(t, []string{
		"doctor", "--from-server", "--server-address=" + shim.Address,
		"--server-tls-ca=" + authority.Cert, "--server-tls-cert=" + caller.Cert, "--server-tls-key=" + caller.Key,
	}, 0, "Group pool", "the server's certificate expires")
}

func testDoctor(t *testing.T, m machine) {
	doctor := slices.Clip(append([]string{"doctor"}, m.Args...))
	m.want(t, doctor, 1, "no group was found", "To fix it")

	m.cloud.AddGroup(sim.GroupSpec{
		Name: "pool", Max: 5, Running: 1, Desired: 3, Launch: sim.Launch{Outcome: sim.Silent}, Labels: map[string]string{"team": "a", "bad": "two words"},
	})
	m.want(t, doctor, 0, "Group pool", "cpu=2", "team=a", `"two words"`, "desired size is 3, above its 1 machines", "Errors: 0")
	m.want(t, append(doctor, "--nodes=0:1:absent"), 1, "absent is left out")
	const unmatched = "matches no group"
	if output := m.want(t, append(doctor, "--nodes=0:5:pool"), 0); strings.Contains(output, unmatched) {
		t.Errorf("a group that is both named and discovered gives:\n%s", output)
	}
	misspelt := "--node-group-auto-discovery=" + map[string]string{"aws": "asg:tag=misspelt", "azure": "label:misspelt=true"}[m.name]
	m.want(t, append(doctor, "--nodes=0:5:pool", misspelt), 0, unmatched)
	m.want(t, append(doctor, "--address=:8086"), 1, "not a loopback address")
	if state := m.cloud.State("pool"); len(state.Writes) > 0 || len(state.Working()) != 1 {
		t.Errorf("doctor changed the cloud: %+v", state)
	}

	m.cloud.SetFaults(sim.Faults{Hang: true})
	m.want(t, append(doctor, "--timeout=1s"), 1, "the groups cannot be read")
}
