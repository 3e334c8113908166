package kubenodes

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/record"

	"github.com/scaleshim/scaleshim/cloud"
)

const backoff = "pod didn't trigger scale-up: 1 in backoff after failed scale-up"

// withEvents serves one event of the autoscaler on each page. Every pod but "placed" is pending.
func withEvents(t *testing.T, events ...[3]string) *Pods {
	return newClient(t, func(w http.ResponseWriter, r *http.Request) {
		var items []string
		if r.URL.Path == "/api/v1/pods" {
			for _, event := range events {
				items = append(items, fmt.Sprintf(`{"metadata":{"uid":%q}}`, strings.TrimPrefix(event[0], "placed")))
			}
			reply(http.StatusOK, `{"items":[`+strings.Join(items, ",")+`]}`)(w, r)
			return
		}
		page, next := len(r.URL.Query().Get("continue")), ""
		if page+1 < len(events) {
			next = strings.Repeat("x", page+1)
		}
		reply(http.StatusOK, fmt.Sprintf(`{"metadata":{"continue":%q},"items":[{"involvedObject":{"name":%[2]q,"uid":%[2]q},"reason":%q,"message":%q}]}`,
			next, events[page][0], events[page][1], events[page][2]))(w, r)
	}).Pods()
}

func TestOnlyThePodsThatWaitAreTold(t *testing.T) {
	pods := withEvents(t,
		[3]string{"asked", "TriggeredScaleUp", "pod triggered scale-up: [{other 0->1 (max: 5)} {a.b 0->2 (max: 10)}]"},
		[3]string{"placed", "TriggeredScaleUp", "pod triggered scale-up: [{a.b 0->2 (max: 10)}]"},
		[3]string{"elsewhere", "TriggeredScaleUp", "pod triggered scale-up: [{a.b c 0->2 (max: 10)} {axb 0->2 (max: 10)}]"},
		[3]string{"moved on", "TriggeredScaleUp", "pod triggered scale-up: [{other 0->1 (max: 5)}]"},
		[3]string{"moved on", "NotTriggerScaleUp", backoff},
		[3]string{"skipped", "NotTriggerScaleUp", backoff},
		[3]string{"too large", "NotTriggerScaleUp", "pod didn't trigger scale-up: 1 Insufficient cpu"},
	)
	const asked, skipped = "Warning NodeGroupFailed node group a.b could not deliver: 100%", "Warning NodeGroupFailed node group a.b is in backoff, since it could not deliver: 100%"
	for refused, want := range map[bool][]string{false: {asked, skipped}, true: {asked, skipped, skipped}} {
		recorder := record.NewFakeRecorder(maxEvents)
		pods.Tell(cloud.Notice{Group: "a.b", Reason: "100%", Refused: refused})
		for range looks {
			check(t, pods.look(t.Context(), recorder, pods.takeDue()))
		}
		close(recorder.Events)
		var got []string
		for event := range recorder.Events {
			got = append(got, event)
		}
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" || len(pods.takeDue()) > 0 {
			t.Errorf("refused is %v: the notice was kept, or (-want +got):\n%s", refused, diff)
		}
	}
}

func TestAMissingPermissionForEventsIsNamed(t *testing.T) {
	pods := newClient(t, reply(http.StatusCreated, `{"kind":"SelfSubjectAccessReview","status":{"allowed":false}}`)).Pods()
	wantError(t, pods.Check(t.Context()), cloud.ErrDenied, "list pods")
}
