package kubenodes

import (
	"net/http"
	"testing"

	"k8s.io/client-go/tools/record"

	"github.com/scaleshim/scaleshim/cloud"
)

func TestTheGroupAndTheReasonStayText(t *testing.T) {
	recorder := record.NewFakeRecorder(3)
	pods := []cloud.PodID{{Namespace: "a", Name: "one"}, {Namespace: "b", Name: "two"}}
	recordNotice(recorder, cloud.Notice{Group: "%d", Reason: "100%", Pods: pods})
	recordNotice(recorder, cloud.Notice{Group: "%d", Reason: "100%", Pods: pods[:1], InBackoff: true})
	const failed = "Warning NodeGroupFailed node group %d could not deliver: 100%"
	for _, want := range []string{failed, failed, "Warning NodeGroupFailed node group %d is in backoff, since it could not deliver: 100%"} {
		if got := <-recorder.Events; got != want {
			t.Errorf("got the event %q, want %q", got, want)
		}
	}
}

func TestAMissingPermissionForEventsIsNamed(t *testing.T) {
	pods := newClient(t, reply(http.StatusCreated, `{"kind":"SelfSubjectAccessReview","status":{"allowed":false}}`)).Pods()
	wantError(t, pods.Check(t.Context()), cloud.ErrDenied, "create events")
}
