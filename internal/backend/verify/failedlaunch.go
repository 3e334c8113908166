package verify

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/scaleshim/scaleshim/cloud"
)

// FailedLaunch is the part of a Report about a launch that the cloud refused or failed.
type FailedLaunch struct {
	// Seconds passed from the sending of the write until the error showed. Refused says that it came in the write's reply.
	Seconds float64 `json:"seconds"`
	Refused bool    `json:"refused"`
	Code    string  `json:"code"`
	Class   string  `json:"class"`
	// SizeLeft is what the cloud kept of the size that was Asked for.
	Asked    int `json:"asked"`
	SizeLeft int `json:"sizeLeft"`
	// These are for Azure.
	FailedVMs    Observation `json:"failedVMs,omitempty"`
	NextIncrease Observation `json:"nextIncrease,omitempty"`
}

// Observation is one of the ways in which Azure may behave. scaleshim handles them all.
type Observation string

// What becomes of failed VMs.
const (
	stay        Observation = "stay"
	vanish      Observation = "vanish"
	neverListed Observation = "are never listed"
	rolledBack  Observation = "roll the capacity back"
)

// What the next increase does.
const (
	noGap      Observation = "finds no gap"
	fillsGap   Observation = "fills the old gap"
	leavesGap  Observation = "leaves the old gap"
	cannotTell Observation = "lists no VM to tell by"
)

// plainCode has no digits or separators, so it holds no identifier.
var plainCode = regexp.MustCompile(`^[A-Za-z.]{1,64}$`)

func (r *Report) launchFailed(failed launchError) *FailedLaunch {
	found := &FailedLaunch{Seconds: seconds(failed.took), Refused: failed.atOnce, Code: "Other", Class: "other"}
	if plainCode.MatchString(failed.Code) {
		found.Code = failed.Code
	}
	if failed.Class == cloud.OutOfResources {
		found.Class = "out of resources"
	}
	r.FailedLaunch = found
	r.LaunchFailure = found.Code
	return found
}

func (f *FailedLaunch) String() string {
	var out strings.Builder
	what := "The launch failed"
	if f.Refused {
		what = "The increase was refused"
	}
	fmt.Fprintf(&out, "%s after %g s with %s, of the class %q.\n", what, f.Seconds, f.Code, f.Class)
	fmt.Fprintf(&out, "A size of %d was asked for, and %d is left.\n", f.Asked, f.SizeLeft)
	if f.FailedVMs != "" {
		fmt.Fprintf(&out, "Failed VMs %s.\n", f.FailedVMs)
	}
	if f.NextIncrease != "" {
		fmt.Fprintf(&out, "The next increase %s.\n", f.NextIncrease)
	}
	return out.String()
}
