package mirror

import (
	"unique"

	"github.com/scaleshim/scaleshim/internal/core/fit"
)

// Crowd is pending pods that have the same needs. Thousands of pods make few crowds, and each is judged once.
type Crowd struct {
	*fit.Needs
	Count int
}

// crowds has the pending pods by their placement, which takes most of the memory.
type crowds map[unique.Handle[string]]*placed

// placed is never empty.
type placed struct {
	placement  *fit.Placement
	byRequests map[unique.Handle[string]]Crowd
}

// of takes a pod that is pending.
func (c crowds) of(pod *Pod) Crowd { return c[pod.essence.placement].byRequests[pod.essence.requests] }

func (c crowds) join(pod *Pod) {
	key := pod.essence
	if c[key.placement] == nil {
		c[key.placement] = &placed{placement: key.decodePlacement(), byRequests: make(map[unique.Handle[string]]Crowd)}
	}
	crowd := c.of(pod)
	if crowd.Count == 0 {
		crowd.Needs = fit.NeedsOf(c[key.placement].placement, key.decodeRequests())
	}
	crowd.Count++
	c[key.placement].byRequests[key.requests] = crowd
}

// leave also takes nil, and a pod that was not pending.
func (c crowds) leave(pod *Pod) {
	if pod == nil || pod.Ignored != "" {
		return
	}
	key := pod.essence
	byRequests := c[key.placement].byRequests
	crowd := c.of(pod)
	crowd.Count--
	byRequests[key.requests] = crowd
	if crowd.Count == 0 {
		delete(byRequests, key.requests)
	}
	if len(byRequests) == 0 {
		delete(c, key.placement)
	}
}

func (c crowds) all() (all []Crowd) {
	for _, p := range c {
		for _, crowd := range p.byRequests {
			all = append(all, crowd)
		}
	}
	return all
}
