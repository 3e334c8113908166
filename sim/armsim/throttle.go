package armsim

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const remainingHeader = "X-Ms-Ratelimit-Remaining-Resource"

// limit is one of Azure's published token buckets.
type limit struct {
	policy           string
	perMinute, burst float64
}

type limits struct{ subscription, resource limit }

var (
	updateLimits = limits{limit{"UpdateVMScaleSetSubscriptionMaximum", 500, 1500}, limit{"UpdateVMScaleSetResource", 4, 12}}
	getLimits    = limits{limit{"GetVMScaleSetSubscriptionMaximum", 800, 2400}, limit{"GetVMScaleSetResource", 12, 36}}
	pollLimits   = limits{limit{"GetOperationSubscriptionMaximum", 5000, 15000}, limit{"GetOperationResource", 15, 45}}
	deleteLimits = limits{subscription: limit{"DeleteVMScaleSetSubscriptionMaximum", 175, 525}}
	listVMLimits = limits{subscription: limit{"HighCostGetSubscriptionMaximum", 300, 900}}
	// A deallocation counts as a delete, and a start as an update.
	deallocateLimits = limits{deleteLimits.subscription, limit{"DeleteVMScaleSetResource", 4, 12}}
	startLimits      = limits{subscription: updateLimits.subscription}
	// No limit is published for listing a Uniform set's VMs. Old recordings
	// charge it to the same bucket as listing sets.
	highCostLimits = limits{subscription: limit{"HighCostGetVMScaleSetSubscriptionMaximum", 360, 1080}}
	// vmViews is charged for each VM in a listing. Recordings of Uniform sets give its
	// size, and every published bucket refills in three minutes. Flexible sets are
	// assumed to pay too.
	vmViews = limit{"VMScaleSetVMViewsSubscriptionMaximum", 10000, 30000}

	frontDoorReads, frontDoorWrites = limit{"SubscriptionReads", 1500, 250}, limit{"SubscriptionWrites", 600, 200}
)

type bucketKey struct{ policy, resource string }

type bucket struct {
	tokens float64
	at     time.Time
}

// withinLimits charges a request to its buckets, and handles it if they allow.
func (s *Sim) withinLimits(e endpoint, r *request) reply {
	var remaining []string
	resource := strings.ToLower(r.PathValue("set") + r.PathValue("operation"))
	var door limit
	if s.options.FrontDoor {
		if door = frontDoorWrites; r.Method == http.MethodGet {
			door = frontDoorReads
		}
	}
	// charge returns how long the caller has to wait, or zero if it has paid.
	charge := func(l limit, resource string, units int) time.Duration {
		b := s.bucket(l, resource, r.now)
		if lack := float64(units) - b.tokens; lack > 0 {
			s.overLimit++
			return time.Duration(lack/l.perMinute*float64(time.Minute)) + 1
		}
		if b.tokens -= float64(units); l != door {
			remaining = append(remaining, fmt.Sprintf("Microsoft.Compute/%s;%d", l.policy, int(b.tokens)))
		}
		return 0
	}
	for _, c := range []struct {
		limit
		resource string
	}{{door, ""}, {e.limits.resource, resource}, {e.limits.subscription, ""}} {
		if c.policy == "" {
			continue
		}
		if wait := charge(c.limit, c.resource, 1); wait > 0 {
			return tooManyRequests(c.policy, wait)
		}
	}
	answer := e.handle(s, r)
	if vms, listed := answer.body.(wireList[wireVM]); listed {
		units := max(len(vms.Value), 1)
		if wait := charge(vmViews, "", units); wait > 0 {
			return tooManyRequests(vmViews.policy, wait)
		}
		answer.header.Set("X-Ms-Request-Charge", strconv.Itoa(units))
	}
	if len(remaining) > 0 {
		answer.header.Set(remainingHeader, strings.Join(remaining, ","))
	}
	return answer
}

// bucket returns a bucket that has been refilled up to now.
func (s *Sim) bucket(l limit, resource string, now time.Time) *bucket {
	key := bucketKey{l.policy, resource}
	b := s.buckets[key]
	if b == nil {
		b = &bucket{tokens: l.burst, at: now}
		s.buckets[key] = b
	}
	b.tokens, b.at = min(b.tokens+now.Sub(b.at).Minutes()*l.perMinute, l.burst), now
	return b
}

// tooManyRequests has the code that a quota refusal has too.
func tooManyRequests(policy string, wait time.Duration) reply {
	answer := reply{status: http.StatusTooManyRequests, header: http.Header{}, body: wireErrorReply{Error: wireError{
		Code:    "OperationNotAllowed",
		Message: "This subscription has sent too many requests.",
		Details: []wireError{{Code: "TooManyRequests", Target: policy, Message: "The request quota is used up."}},
	}}}
	answer.header.Set("Retry-After", wholeSeconds(wait))
	answer.header.Set(remainingHeader, "Microsoft.Compute/"+policy+";0")
	return answer
}
