package placeholder

import "fmt"

// Check returns an error if the View contradicts itself, which is a bug.
func (v *View) Check() error {
	ids := make(map[string]bool, len(v.slots))
	for _, s := range v.slots {
		ids[s.id] = true
	}
	switch unopened := v.unopened(); {
	case unopened < 0 || unopened > 0 && len(v.slots) < MaxSlots:
		return fmt.Errorf("%d machines are missing, and %d slots are open", v.supply.Missing, v.supply.Missing-unopened)
	case len(ids) != len(v.slots) || len(v.slots) > MaxSlots:
		return fmt.Errorf("%d slots have %d IDs", len(v.slots), len(ids))
	case v.live != count(v.members, (*machine).isLive):
		return fmt.Errorf("%d of %d members count as live, and are not", v.live, len(v.members))
	}
	return nil
}
