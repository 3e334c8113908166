package verify

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/sandbox"
)

// Report holds only our own words, numbers and an error code, so that it can be sent to strangers.
type Report struct {
	Version string `json:"version"`
	Cloud   string `json:"cloud"`
	// Finished is false after an error or an interrupt.
	Finished      bool          `json:"finished"`
	LeftEmpty     bool          `json:"leftEmpty"`
	LaunchFailure string        `json:"launchFailure,omitempty"`
	Permissions   []Permission  `json:"permissions"`
	Assumptions   []Measurement `json:"assumptions"`
	// FailedLaunch is set together with LaunchFailure.
	FailedLaunch *FailedLaunch `json:"failedLaunch,omitempty"`
}

// Result is what became of a permission or an assumption.
type Result string

// The results.
const (
	NotTried Result = "not tried"
	Allowed  Result = "allowed"
	Denied   Result = "denied"

	NotMeasured Result = "not measured"
	Holds       Result = "holds"
	Broken      Result = "broken"
)

// Permission is that of one kind of write.
type Permission struct {
	Action string `json:"action"`
	Result Result `json:"result"`
}

// Measurement is of one assumption.
type Measurement struct {
	Name   string `json:"name"`
	Result Result `json:"result"`
	// Seconds and BoundSeconds are for a time. It is a lower limit, exact to one poll.
	Seconds      *float64 `json:"seconds,omitempty"`
	BoundSeconds float64  `json:"boundSeconds,omitempty"`
	Found        string   `json:"found,omitempty"`
}

// The names of the assumptions.
const (
	readLag          = "readLag"
	flagBinds        = "flagBinds"
	pickTime         = "pickTime"
	ifMatch          = "ifMatch"
	flexibleCapacity = "flexibleCapacity"
	deleteLowers     = "deleteLowers"
	launchCause      = "launchCause"
	errorShows       = "errorShows"
)

var meanings = map[string]string{
	readLag:          "A read soon shows a write",
	flagBinds:        "AWS does not pick a protected machine",
	pickTime:         "AWS soon picks the victim of a surplus",
	ifMatch:          "Azure refuses a write with an old ETag",
	flexibleCapacity: "A Flexible set takes a capacity as a total or a difference",
	deleteLowers:     "A delete by ID lowers the size by one",
	launchCause:      "AWS's record says that a launch filled a gap",
	errorShows:       "The cloud says why a launch failed",
}

func newReport(cloudName string, facts sandbox.Facts, cannotLaunch bool) *Report {
	r, p := &Report{Cloud: cloudName}, facts.Permissions
	for _, action := range []string{p.Resize, p.Delete, p.Protect, p.Park, p.Start} {
		if action != "" {
			r.Permissions = append(r.Permissions, Permission{action, NotTried})
		}
	}
	var names []string
	switch {
	case cannotLaunch:
		names = []string{readLag, errorShows}
	case p.Protect != "":
		names = []string{readLag, launchCause, flagBinds, pickTime, deleteLowers}
	case facts.DeleteAlone != nil:
		names = []string{readLag, ifMatch, flexibleCapacity, deleteLowers}
	default:
		names = []string{readLag, ifMatch, deleteLowers}
	}
	for _, name := range names {
		r.Assumptions = append(r.Assumptions, Measurement{Name: name, Result: NotMeasured})
	}
	return r
}

// tried leaves the result as it is after an error that says nothing of the permission.
func (r *Report) tried(action string, err error) {
	p := &r.Permissions[slices.IndexFunc(r.Permissions, func(p Permission) bool { return p.Action == action })]
	if errors.Is(err, cloud.ErrDenied) {
		p.Result = Denied
	} else if err == nil && p.Result != Denied {
		p.Result = Allowed
	}
}

func (r *Report) measure(name string, holds bool) *Measurement {
	m := &r.Assumptions[slices.IndexFunc(r.Assumptions, func(m Measurement) bool { return m.Name == name })]
	m.Result = Broken
	if holds {
		m.Result = Holds
	}
	return m
}

func (m *Measurement) timed(took, bound time.Duration) {
	m.Seconds, m.BoundSeconds = new(seconds(took)), bound.Seconds()
}

func seconds(d time.Duration) float64 { return d.Round(100 * time.Millisecond).Seconds() }

// Passed reports whether no write was denied and no assumption is broken.
func (r *Report) Passed() bool {
	return !slices.ContainsFunc(r.Permissions, func(p Permission) bool { return p.Result == Denied }) &&
		!slices.ContainsFunc(r.Assumptions, func(m Measurement) bool { return m.Result == Broken })
}

func (r *Report) String() string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, p := range r.Permissions {
		fmt.Fprintf(table, "%s\t%s\n", p.Result, p.Action)
	}
	for _, m := range r.Assumptions {
		var detail string
		if m.Seconds != nil {
			detail = fmt.Sprintf(": %g s, and the bound is %g s", *m.Seconds, m.BoundSeconds)
		} else if m.Found != "" {
			detail = ": " + m.Found
		}
		fmt.Fprintf(table, "%s\t%s%s\n", m.Result, meanings[m.Name], detail)
	}
	_ = table.Flush() // A builder takes every write.
	if r.FailedLaunch != nil {
		out.WriteString(r.FailedLaunch.String())
	}
	if r.LeftEmpty {
		out.WriteString("The group is empty.\n")
	}
	return out.String()
}
