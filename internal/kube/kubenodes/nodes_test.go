package kubenodes

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	nodeText = `{"kind":"Node","metadata":{"name":"a","uid":"u","resourceVersion":"7"},
		"spec":{"providerID":"p","taints":[{"key":"other"},{"key":%q}]},
		"status":{"conditions":[{"type":"DiskPressure","status":"True"},{"type":"Ready","status":%q}]}}`
	thisNode = `"kind":"nodes","name":"a"`
)

var parked = cloud.Node{Name: "a", ProviderID: "p", UID: "u", Version: "7", Tainted: true}

func TestGetReadsTheTaintAndReadiness(t *testing.T) {
	working := parked
	working.Tainted, working.Ready = false, true
	for body, want := range map[string]cloud.Node{
		fmt.Sprintf(nodeText, Taint, "Unknown"):                               parked,
		fmt.Sprintf(nodeText, "DeletionCandidateOfClusterAutoscaler", "True"): working,
	} {
		got, err := newClient(t, func(w http.ResponseWriter, r *http.Request) {
			// A resourceVersion would allow a stale answer.
			if r.URL.Path != "/api/v1/nodes/a" || r.URL.Query().Has("resourceVersion") ||
				r.Header.Get("Authorization") != "Bearer secret" || r.UserAgent() != "scaleshim/v1" {
				t.Errorf("the request is %s with %v", r.URL, r.Header)
			}
			reply(http.StatusOK, body)(w, r)
		}).Get(t.Context(), "a")
		if err != nil || got != want {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
	}
}

func TestOnlyTheAPIServerCanSayThatANodeHasGone(t *testing.T) {
	client := newClient(t, failure(http.StatusNotFound, "NotFound", thisNode))
	_, err := client.Get(t.Context(), "a")
	wantError(t, err, cloud.ErrNotFound, "Node a")
	check(t, client.Delete(t.Context(), parked))

	for name, handler := range map[string]http.HandlerFunc{
		"a proxy's page":   reply(http.StatusNotFound, "no such route"),
		"a proxy's JSON":   reply(http.StatusNotFound, `{"message":"no such route"}`),
		"an empty 404":     reply(http.StatusNotFound, ""),
		"an unknown path":  failure(http.StatusNotFound, "NotFound", ""),
		"another Node":     failure(http.StatusNotFound, "NotFound", `"kind":"nodes","name":"b"`),
		"another resource": failure(http.StatusNotFound, "NotFound", `"kind":"clusters","name":"a"`),
		"a sign-in page":   reply(http.StatusOK, "<html>"),
		"an empty object":  reply(http.StatusOK, "{}"),
	} {
		t.Run(name, func(t *testing.T) {
			client := newClient(t, handler)
			_, err := client.Get(t.Context(), "a")
			wantError(t, err, nil, "any proxy")
			wantError(t, client.Delete(t.Context(), parked), nil, "any proxy")
		})
	}
}

func TestDeleteSendsBothPreconditions(t *testing.T) {
	check(t, newClient(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Method != http.MethodDelete || r.URL.Path != "/api/v1/nodes/a" || !strings.Contains(string(body), `"preconditions":{"uid":"u","resourceVersion":"7"}`) {
			t.Errorf("the request is %s %s with %s", r.Method, r.URL, body)
		}
		reply(http.StatusOK, `{"kind":"Status","status":"Success"}`)(w, r)
	}).Delete(t.Context(), parked))
}

func TestADeleteThatCouldHitOtherNodesIsNotSent(t *testing.T) {
	client := newClient(t, unreached(t))
	for node, want := range map[cloud.Node]string{
		{Name: "a", UID: "u"}:                "is unknown",
		{Name: "a", Version: "7"}:            "is unknown",
		{UID: "u", Version: "7"}:             "may not be empty",
		{Name: "..", UID: "u", Version: "7"}: "invalid resource name",
	} {
		wantError(t, client.Delete(t.Context(), node), nil, want)
	}
}

func TestAFailedDeleteSaysWhy(t *testing.T) {
	for text, c := range map[string]struct {
		handler http.HandlerFunc
		kind    error
	}{
		"conflict: its own words":                  {failure(http.StatusConflict, "Conflict", thisNode), cloud.ErrConflict},
		"delete nodes (its own words): apply":      {failure(http.StatusForbidden, "Forbidden", thisNode), cloud.ErrDenied},
		"delete nodes (its own words): check":      {failure(http.StatusUnauthorized, "Unauthorized", ""), cloud.ErrDenied},
		"throttled: its own words":                 {failure(http.StatusTooManyRequests, "TooManyRequests", ""), cloud.ErrThrottled},
		"deleting Node a: its own words":           {failure(http.StatusInternalServerError, "InternalError", ""), nil},
		"finalizers are removed: example.com/hold": {reply(http.StatusOK, `{"kind":"Node","metadata":{"finalizers":["example.com/hold"]}}`), nil},
	} {
		wantError(t, newClient(t, c.handler).Delete(t.Context(), parked), c.kind, text)
	}
}

func TestADeniedGetNamesItsVerb(t *testing.T) {
	_, err := newClient(t, failure(http.StatusForbidden, "Forbidden", thisNode)).Get(t.Context(), "a")
	wantError(t, err, cloud.ErrDenied, "get nodes (its own words): apply deploy/parking.yaml")
}

func allow(verbs string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review authorizationv1.SelfSubjectAccessReview
		if json.NewDecoder(r.Body).Decode(&review) != nil || r.URL.Path != reviewPath {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		asked := review.Spec.ResourceAttributes
		review.Status.Allowed = asked.Resource == "nodes" && strings.Contains(verbs, asked.Verb)
		body, _ := json.Marshal(review)
		reply(http.StatusCreated, string(body))(w, r)
	}
}

func TestCheckNamesEachMissingVerb(t *testing.T) {
	check(t, newClient(t, allow("get delete")).Check(t.Context()))
	for verbs, want := range map[string]string{"": "scaleshim get or delete nodes", "get": "scaleshim delete nodes", "delete": "scaleshim get nodes"} {
		wantError(t, newClient(t, allow(verbs)).Check(t.Context()), cloud.ErrDenied, want)
	}
}

func TestAnOutageIsNotADenial(t *testing.T) {
	wantError(t, newClient(t, failure(http.StatusServiceUnavailable, "ServiceUnavailable", "")).Check(t.Context()), nil, "its own words")
	wantError(t, newClient(t, reply(http.StatusOK, "{}")).Check(t.Context()), nil, "any proxy")
}
