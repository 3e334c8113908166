package group

import (
	"errors"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	// maxParts bounds the writes that follow a refusal. Azure allows a set twelve in a burst.
	maxParts = 8
	// fewSlots can be halved down to one in as many writes as it takes to try one first.
	fewSlots = 3
)

// split is the search for how much of an increase fits, after the cloud has refused all of it for
// its size (rule "what fits"). Each part that the cloud accepts is bought for good.
type split struct {
	// refusal is the latest one, or nil if there has been none.
	refusal error
	// got is what has been bought, and most what may still fit beside it. told says that the cloud gave that figure.
	got, most int
	told      bool
	// part is the size of the attempt that is being made, and parts counts the attempts.
	part, parts int
}

// nextPart is zero once there is nothing more to try.
func (s *split) nextPart() int {
	switch {
	case s.most <= 0 || s.parts == maxParts:
		return 0
	case s.told:
		return s.most
	case s.got == 0 && s.most > fewSlots:
		return 1 // A limit that has been met is usually still full, and one write shows that.
	}
	return (s.most + 1) / 2
}

// toTry is how many slots the increase's purchase is for.
func (i *increase) toTry() int {
	if i.split.refusal != nil {
		return i.split.part
	}
	return i.toBuy()
}

// untried is how many slots the caller counts on, and no purchase covers yet.
func (g *Group) untried() int {
	if r := g.growing; r != nil && r.committed {
		return r.toBuy() - r.toTry()
	}
	return 0
}

// tryPart follows the outcome of a purchase, and reports whether it has begun a smaller one. If not,
// rest is the outcome for all that has not been bought.
func (g *Group) tryPart(env Env, r *request, err error) (goesOn bool, rest error) {
	s := &r.split
	tooLarge, isTooLarge := errors.AsType[cloud.TooLargeError](err)
	switch {
	case isTooLarge:
		s.most = r.toTry() - max(tooLarge.Excess, 1)
		s.told = tooLarge.Excess > 0
		s.refusal = err
		r.lastErr = tooLarge.Err // It is the reason to give if time runs out.
	case err == nil && s.refusal != nil:
		s.got += s.part
		s.most -= s.part
		g.commit(env, r)
	default:
		return false, err
	}
	s.part = s.nextPart()
	if s.part == 0 {
		return false, s.refusal
	}
	s.parts++
	if r.committed {
		g.extendPurchase(env, r)
		g.capacity.PromisePurchase()
	} else {
		g.buy(r)
	}
	return true, nil
}
