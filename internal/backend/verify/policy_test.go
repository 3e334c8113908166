package verify_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/permit"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/vmss"
)

const allUses = permit.Read | permit.Price | permit.Writes

// useEverything makes each kind of call: a run has the writes, and doctor tries the reads.
func (w *world) useEverything() {
	report, err := w.run(w.t.Context())
	if err != nil || !report.Passed() {
		w.t.Fatalf("got %v and:\n%s", err, report)
	}
	history, err := w.backend.(cloud.Historian).History(w.t.Context(), []string{group}, time.Now().Add(-time.Hour), time.Now())
	if err != nil {
		w.t.Errorf("got %v and %v", err, history)
	}
	w.backend.Examine(w.t.Context())
}

func TestTheIAMPolicyAllowsEveryCall(t *testing.T) {
	policy, err := asg.LeastPolicy([]string{"0:2:" + group}, nil, allUses)
	if err != nil {
		t.Fatal(err)
	}
	allowed := slices.Concat(policy.Statement[0].Action, policy.Statement[1].Action)
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "aws", armsim.Options{})
		w.useEverything()
		calls := w.Calls()
		delete(calls, "GetCallerIdentity") // Anyone may call it.
		calls["DescribeNodegroup"]++       // Only an EKS group needs it.
		for operation := range calls {
			if !slices.ContainsFunc(allowed, func(action string) bool { return strings.HasSuffix(action, ":"+operation) }) {
				t.Errorf("%s has no permission", operation)
			}
		}
		if len(calls) != len(allowed) {
			t.Errorf("the policy allows %q, and the calls are %v", allowed, calls)
		}
	})
}

func TestTheAzureRolesAllowEveryCall(t *testing.T) {
	for _, kind := range kinds[1:] {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, kind, armsim.Options{})
			narrow, wide, err := vmss.LeastRoles(w.azure.Options(), allUses)
			if err != nil {
				t.Fatal(err)
			}
			w.azure.GrantOnly(slices.Concat(narrow.Actions, wide.Actions)...)
			w.useEverything()
			// Only verify deletes a VM by itself.
			if denied := slices.DeleteFunc(w.denied, func(request string) bool { return strings.HasPrefix(request, "DELETE") }); len(denied) > 0 {
				t.Errorf("%s: these have no permission: %q", kind, denied)
			}
		})
	}
}
