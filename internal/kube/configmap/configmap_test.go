package configmap_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/kube/configmap"
	"github.com/scaleshim/scaleshim/sim"
)

func answering(code int, contentType, body string) func() (*rest.Config, error) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	})
	return func() (*rest.Config, error) {
		return &rest.Config{Host: "http://cluster.invalid", Transport: sim.Transport{Handler: handler}}, nil
	}
}

func status(code int, reason string) func() (*rest.Config, error) {
	return answering(code, "application/json", fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q}`, code, reason))
}

func TestAReferenceIsANameWithOrWithoutItsNamespace(t *testing.T) {
	for reference, want := range map[string]string{
		"notes": "the ConfigMap usual/notes", "other/my.notes": "the ConfigMap other/my.notes",
		"/notes": "", "other/": "", "a/b/c": "", "Notes": "", "../secrets/x": "",
	} {
		store, err := configmap.New(reference, "usual", nil)
		if (err == nil) != (want != "") || (err == nil && store.String() != want) {
			t.Errorf("%q: got %v (%v)", reference, store, err)
		}
	}
}

// Taking an outage for a refusal would let two sidecars act, and taking it for an absence would lose notes.
func TestOnlyTheAPIServerCanRefuseOrSayThatThereIsNone(t *testing.T) {
	type outcome struct{ failed, denied bool }
	for name, c := range map[string]struct {
		config func() (*rest.Config, error)
		want   outcome
	}{
		"absent":           {status(http.StatusNotFound, "NotFound"), outcome{}},
		"forbidden":        {status(http.StatusForbidden, "Forbidden"), outcome{failed: true, denied: true}},
		"a rejected token": {status(http.StatusUnauthorized, "Unauthorized"), outcome{failed: true}},
		"overloaded":       {status(http.StatusTooManyRequests, "TooManyRequests"), outcome{failed: true}},
		"a proxy's 404":    {answering(http.StatusNotFound, "text/html", "no route"), outcome{failed: true}},
		"a proxy's 403":    {answering(http.StatusForbidden, "text/html", "blocked"), outcome{failed: true}},
		"an empty reply":   {answering(http.StatusOK, "application/json", "{}"), outcome{failed: true}},
	} {
		store, err := configmap.New("notes", "usual", c.config)
		if err != nil {
			t.Fatal(err)
		}
		_, err = store.Get(t.Context())
		if got := (outcome{err != nil, errors.Is(err, cloud.ErrDenied)}); got != c.want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
