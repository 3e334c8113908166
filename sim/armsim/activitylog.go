package armsim

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// LogLag is how long an entry takes to show in the activity log: the least that Azure states.
	LogLag = 3 * time.Minute
	// LogPermission is what reading that log needs.
	LogPermission = "Microsoft.Insights/eventtypes/values/read"
)

var (
	activityLog = endpoint{
		"ListActivityLog", "GET /subscriptions/{subscription}/providers/Microsoft.Insights/eventtypes/management/values",
		LogPermission, limits{}, (*Sim).listActivity,
	}
	logFilter = regexp.MustCompile(`^eventTimestamp ge '([^']+)' and eventTimestamp le '([^']+)' and resourceGroupName eq '([^']+)'$`)
)

// permission is the endpoint's action under its full name.
func (e endpoint) permission() string {
	if strings.HasPrefix(e.action, "Microsoft.") {
		return e.action
	}
	return "Microsoft.Compute/" + e.action
}

type wireLogValue struct {
	Value string `json:"value"`
}

type wireLogEntry struct {
	EventDataID    string       `json:"eventDataId"`
	CorrelationID  string       `json:"correlationId"`
	ResourceID     string       `json:"resourceId"`
	EventTimestamp string       `json:"eventTimestamp"`
	OperationName  wireLogValue `json:"operationName"`
	Status         wireLogValue `json:"status"`
	Properties     struct {
		StatusMessage string `json:"statusMessage,omitempty"`
	} `json:"properties"`

	// key sorts the newest first.
	key string
}

// listActivity logs the operations that Azure accepted. Azure also logs those that it refuses.
func (s *Sim) listActivity(r *request) reply {
	filter := logFilter.FindStringSubmatch(r.URL.Query().Get("$filter"))
	if filter == nil {
		return refuse(http.StatusBadRequest, "BadRequest", "The simulator filters the log only by two times and a resource group.")
	}
	from, fromErr := time.Parse(time.RFC3339, filter[1])
	to, toErr := time.Parse(time.RFC3339, filter[2])
	if fromErr != nil || toErr != nil {
		return refuse(http.StatusBadRequest, "BadRequest", "A time in the filter is not valid.")
	}
	for _, set := range s.order {
		set.advance(r.now)
	}
	var entries []wireLogEntry
	add := func(op *operation, at time.Time, status string) {
		if stamped := at.Add(s.faults.Skew); !stamped.Before(from) && !stamped.After(to) && r.now.Sub(at) >= LogLag {
			entries = append(entries, s.renderLogEntry(op, at, status))
		}
	}
	for _, op := range s.operations {
		if strings.EqualFold(filter[3], s.resourceGroup) {
			if add(op, op.started, "Started"); !op.ended.IsZero() {
				add(op, op.ended, op.status)
			}
		}
	}
	slices.SortFunc(entries, func(a, b wireLogEntry) int { return strings.Compare(a.key, b.key) })
	return page(s, r, entries, func(e wireLogEntry) string { return e.key }, func(e wireLogEntry) wireLogEntry { return e })
}

func (s *Sim) renderLogEntry(op *operation, at time.Time, status string) wireLogEntry {
	e := wireLogEntry{
		EventDataID: op.id + "-" + status, CorrelationID: op.id, ResourceID: strings.ToUpper(op.set.id()), EventTimestamp: s.stamp(at),
		OperationName: wireLogValue{"Microsoft.Compute/virtualMachineScaleSets/" + op.action}, Status: wireLogValue{status},
	}
	e.key = fmt.Sprintf("%019d %s", math.MaxInt64-at.UnixNano(), e.EventDataID)
	if status == "Failed" {
		message, _ := json.Marshal(wireErrorReply{Error: wireError{ // These types always encode.
			Code: "ResourceOperationFailure", Message: "The operation ended in the state Failed.", Details: []wireError{*op.err},
		}})
		e.Properties.StatusMessage = string(message)
	}
	return e
}
