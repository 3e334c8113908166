package armsim

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/sim"
)

// endpoint is one operation of the API.
type endpoint struct {
	name    string
	pattern string
	// action is the permission that it needs, under Microsoft.Compute.
	action string
	limits limits
	handle func(*Sim, *request) reply
}

// request is an API request that has been let in.
type request struct {
	*http.Request
	body []byte
	now  time.Time
	// set is the one that the path or the filter names, caught up with now.
	set *scaleSet
}

type reply struct {
	status int
	header http.Header
	// body is encoded as JSON, unless it is a stream or nil.
	body any
}

// stream writes a body that is too large to build in memory.
type stream func(io.Writer)

func ok(body any) reply { return reply{status: http.StatusOK, header: http.Header{}, body: body} }

func (r Refusal) reply() reply {
	return reply{status: r.Status, header: http.Header{}, body: wireErrorReply{
		Error: wireError{Code: r.Code, Message: r.Message, Target: r.target},
	}}
}

func refuse(status int, code, format string, args ...any) reply {
	return Refusal{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}.reply()
}

func (s *Sim) routes() *http.ServeMux {
	const (
		subscription = "/subscriptions/{subscription}/providers/Microsoft.Compute"
		group        = "/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Compute"
		sets         = group + "/virtualMachineScaleSets"
		set          = sets + "/{set}"
	)
	mux := http.NewServeMux()
	for _, e := range []endpoint{
		{"ListScaleSets", "GET " + sets, "virtualMachineScaleSets/read", highCostLimits, (*Sim).listSets},
		{"GetScaleSet", "GET " + set, "virtualMachineScaleSets/read", getLimits, (*Sim).getSet},
		{"GetScaleSetView", "GET " + set + "/instanceView", "virtualMachineScaleSets/instanceView/read", highCostLimits, (*Sim).getSetView},
		{"UpdateScaleSet", "PATCH " + set, "virtualMachineScaleSets/write", updateLimits, (*Sim).updateSet},
		{"DeleteInstances", "POST " + set + "/delete", "virtualMachineScaleSets/delete/action", deleteLimits, (*Sim).deleteInstances},
		{"DeallocateInstances", "POST " + set + "/deallocate", "virtualMachineScaleSets/deallocate/action", deallocateLimits, (*Sim).deallocateInstances},
		{"StartInstances", "POST " + set + "/start", "virtualMachineScaleSets/start/action", startLimits, (*Sim).startInstances},
		{"ListScaleSetVMs", "GET " + set + "/virtualMachines", "virtualMachineScaleSets/virtualMachines/read", highCostLimits, (*Sim).listSetVMs},
		{"ListVMs", "GET " + group + "/virtualMachines", "virtualMachines/read", listVMLimits, (*Sim).listVMs},
		{"DeleteVM", "DELETE " + group + "/virtualMachines/{vm}", "virtualMachines/delete", limits{}, (*Sim).deleteVM},
		{"GetOperation", "GET " + subscription + "/locations/{location}/operations/{operation}", "locations/operations/read", pollLimits, (*Sim).getOperation},
		{"ListSKUs", "GET " + subscription + "/skus", "skus/read", limits{}, (*Sim).listSKUs},
		activityLog,
	} {
		mux.HandleFunc(e.pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(e, w, r) })
	}
	mux.HandleFunc("GET /{tenant}/v2.0/.well-known/openid-configuration", serveOpenID)
	mux.HandleFunc("POST /{tenant}/oauth2/v2.0/token", s.serveToken)
	mux.HandleFunc("GET "+IdentityPath, s.serveManagedIdentity)
	mux.HandleFunc("GET "+PricesPath, s.servePrices)
	return mux
}

// ServeHTTP serves both Resource Manager and the token endpoint.
func (s *Sim) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

func (s *Sim) serve(e endpoint, w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	s.mu.Lock()
	s.calls[e.name]++
	s.mu.Unlock()
	faults := s.awaitTurn(r)

	answer, lost := s.answer(e, &request{Request: r, body: body})
	// Half of the latency follows the effect, so a reply can be out of date.
	delay := faults.Latency / 2
	if r.Method != http.MethodGet {
		delay += faults.WriteDelay
	}
	if delay > 0 {
		pause(r, time.After(delay), nil)
	}
	if lost {
		panic(http.ErrAbortHandler)
	}
	answer.send(w)
}

// awaitTurn plays the faults that hold a request up, and returns them all.
func (s *Sim) awaitTurn(r *http.Request) sim.Faults {
	for {
		s.mu.Lock()
		faults, replaced, hangs := s.faults, s.faultsReplaced, sim.Spend(&s.faults.Hangs)
		s.mu.Unlock()
		if hangs {
			pause(r, nil, nil)
		}
		if faults.Hang {
			pause(r, nil, replaced)
			continue
		}
		if faults.Latency > 0 {
			pause(r, time.After(faults.Latency/2), nil)
		}
		return faults
	}
}

func pause(r *http.Request, timer <-chan time.Time, signal <-chan struct{}) {
	select {
	case <-timer:
	case <-signal:
	case <-r.Context().Done():
		panic(http.ErrAbortHandler)
	}
}

func (s *Sim) answer(e endpoint, r *request) (answer reply, lost bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.now = time.Now()
	answer = s.dispatch(e, r)
	answer.header.Set("Date", r.now.Add(s.faults.Skew).UTC().Format(http.TimeFormat))
	if r.Method != http.MethodGet && answer.status < 300 && s.faults.LostReplies > 0 {
		s.faults.LostReplies--
		return answer, true
	}
	return answer, false
}

func (s *Sim) dispatch(e endpoint, r *request) reply {
	name := r.PathValue("set")
	if e.name == "ListVMs" {
		name = filteredSet(r.URL.Query().Get("$filter"))
	}
	switch group, action := r.PathValue("group"), e.permission(); {
	case r.Header.Get("Authorization") != "Bearer "+AccessToken:
		return refuse(http.StatusUnauthorized, "InvalidAuthenticationToken", "The access token is not valid.")
	case s.faults.BadCredentials:
		return refuse(http.StatusUnauthorized, "ExpiredAuthenticationToken", "The access token has expired.")
	case r.URL.Query().Get("api-version") == "":
		return refuse(http.StatusBadRequest, "MissingApiVersionParameter", "Every request needs an api-version.")
	case !strings.EqualFold(r.PathValue("subscription"), SubscriptionID):
		return refuse(http.StatusNotFound, "SubscriptionNotFound", "There is no subscription '%s'.", r.PathValue("subscription"))
	case s.denied[action], s.granted != nil && !slices.Contains(s.granted, action):
		return refuse(http.StatusForbidden, "AuthorizationFailed", "Client '%s' may not perform action '%s' here.", ClientID, action)
	case group != "" && !strings.EqualFold(group, s.resourceGroup):
		return refuse(http.StatusNotFound, "ResourceGroupNotFound", "There is no resource group '%s'.", group)
	case sim.Spend(&s.faults.Throttles):
		return tooManyRequests(e.limits.subscription.policy, time.Second)
	case r.now.Before(s.throttled[e.name]):
		return tooManyRequests(e.limits.subscription.policy, s.throttled[e.name].Sub(r.now))
	case sim.Spend(&s.faults.ServerErrors):
		return refuse(http.StatusInternalServerError, "InternalExecutionError", "Something went wrong inside Azure.")
	case name != "" && r.Method == http.MethodGet && strings.EqualFold(name, s.faults.Unreadable):
		return refuse(http.StatusInternalServerError, "InternalExecutionError", "Scale set '%s' cannot be read.", name)
	}
	if r.set = s.sets[strings.ToLower(name)]; r.set != nil {
		r.set.advance(r.now)
	} else if r.PathValue("set") != "" {
		return refuse(http.StatusNotFound, "ResourceNotFound", "There is no scale set '%s' in resource group '%s'.", name, s.resourceGroup)
	}
	return s.withinLimits(e, r)
}

func (r reply) send(w http.ResponseWriter) {
	for key, values := range r.header {
		w.Header()[key] = values
	}
	if r.body != nil {
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
	}
	w.WriteHeader(r.status)
	switch body := r.body.(type) {
	case nil:
	case stream:
		body(w)
	default:
		_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
	}
}

// page answers with the part of a list that the request asks for.
func page[T, W any](s *Sim, r *request, items []T, key func(T) string, render func(T) W) reply {
	size := 100
	if s.faults.PageSize > 0 {
		size = s.faults.PageSize
	}
	// The token is a key rather than an offset, so that an item that goes
	// between two pages does not hide another.
	query := r.URL.Query()
	after := query.Get("$skiptoken")
	body := wireList[W]{Value: []W{}}
	for _, item := range items {
		if key(item) <= after {
			continue
		}
		if len(body.Value) == size {
			body.NextLink = "https://" + r.Host + r.URL.Path + "?" + query.Encode()
			break
		}
		body.Value = append(body.Value, render(item))
		query.Set("$skiptoken", key(item))
	}
	if s.faults.RepeatTokens {
		body.NextLink = "https://" + r.Host + r.URL.RequestURI()
	}
	return ok(body)
}

func wholeSeconds(d time.Duration) string {
	return strconv.Itoa(int((d + time.Second - 1) / time.Second))
}
