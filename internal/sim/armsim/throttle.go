package armsim

import (
	"fmt"
	"net/http"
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
	// No limit is published for listing a Uniform set's VMs. Old recordings
	// charge it to the same bucket as listing sets.
	highCostLimits = limits{subscription: limit{"HighCostGetVMScaleSetSubscriptionMaximum", 360, 1080}}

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
	for _, charge := range []struct {
		limit
		resource string
	}{{door, ""}, {e.limits.resource, resource}, {e.limits.subscription, ""}} {
		if charge.policy == "" {
			continue
		}
		key := bucketKey{charge.policy, charge.resource}
		b := s.buckets[key]
		if b == nil {
			b = &bucket{tokens: charge.burst, at: r.now}
			s.buckets[key] = b
		}
		b.tokens, b.at = min(b.tokens+r.now.Sub(b.at).Minutes()*charge.perMinute, charge.burst), r.now
		if b.tokens < 1 {
			s.overLimit++
			return tooManyRequests(charge.policy, time.Duration((1-b.tokens)/charge.perMinute*float64(time.Minute))+1)
		}
		b.tokens--
		if charge.limit != door {
			remaining = append(remaining, fmt.Sprintf("Microsoft.Compute/%s;%d", charge.policy, int(b.tokens)))
		}
	}
	answer := e.handle(s, r)
	if len(remaining) > 0 {
		answer.header.Set(remainingHeader, strings.Join(remaining, ","))
	}
	return answer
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
