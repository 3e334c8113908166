package armsim

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"

	"github.com/scaleshim/scaleshim/sim"
)

var setFilter = regexp.MustCompile(`(?i)^'virtualMachineScaleSet/id' eq '.*/virtualMachineScaleSets/([^/']+)'$`)

func filteredSet(filter string) string {
	if match := setFilter.FindStringSubmatch(filter); match != nil {
		return match[1]
	}
	return ""
}

func (s *Sim) listSets(r *request) reply {
	sets := s.order
	switch {
	case sim.Spend(&s.faults.EmptyBodies):
		return ok(nil)
	case sim.Spend(&s.faults.EmptyListings):
		sets = nil
	}
	return page(s, r, sets, func(set *scaleSet) string { return set.uniqueID }, func(set *scaleSet) wireSet {
		set.advance(r.now)
		return s.renderSet(set)
	})
}

func (s *Sim) getSet(r *request) reply {
	answer := ok(s.renderSet(r.set))
	answer.header.Set("Etag", r.set.etag())
	return answer
}

// getSetView dates the set's last operation.
func (s *Sim) getSetView(r *request) reply {
	if r.set.flexible {
		return refuse(http.StatusBadRequest, "BadRequest", "A Flexible scale set has no instance view.")
	}
	status := wireStatus{Code: "ProvisioningState/" + strings.ToLower(r.set.provisioningState()), Level: "Info"}
	if r.set.running == nil {
		status.Time = s.stamp(cmp.Or(r.set.settled, r.set.created))
	}
	return ok(wireView{Statuses: []wireStatus{status}})
}

func (s *Sim) listSetVMs(r *request) reply {
	if r.set.flexible {
		return refuse(http.StatusBadRequest, "BadRequest", "List the VMs of a Flexible scale set as virtual machines.")
	}
	return s.pageOfVMs(r, r.set.vms, false)
}

func (s *Sim) listVMs(r *request) reply {
	query := r.URL.Query()
	if filteredSet(query.Get("$filter")) == "" {
		return refuse(http.StatusBadRequest, "BadRequest", "The simulator lists VMs only with a filter on virtualMachineScaleSet/id.")
	}
	if r.set == nil || !r.set.flexible {
		return s.pageOfVMs(r, nil, false)
	}
	return s.pageOfVMs(r, r.set.withStandbyPool(), s.options.ViewOnly)
}

func (s *Sim) pageOfVMs(r *request, vms []*vm, viewOnly bool) reply {
	expand := r.URL.Query().Get("$expand") == "instanceView"
	var shown []*vm
	for n, v := range vms {
		if !s.faults.Hides(n, r.now.Sub(v.created)) {
			shown = append(shown, v)
		}
	}
	return page(s, r, shown, func(v *vm) string { return v.vmID }, func(v *vm) wireVM {
		out := s.renderVM(r.set, v, r.now)
		switch {
		case !expand:
			out.Properties.InstanceView = nil
		case viewOnly:
			out.Properties = wireVMProperties{InstanceView: out.Properties.InstanceView}
		case s.options.ViewWithIDs && r.set.flexible:
			out.Properties.ProvisioningState = ""
		}
		return out
	})
}

func (s *Sim) updateSet(r *request) reply {
	var patch struct {
		SKU struct{ Capacity *int }
	}
	if err := json.Unmarshal(r.body, &patch); err != nil || patch.SKU.Capacity == nil {
		return refuse(http.StatusBadRequest, "BadRequest", "The simulator updates only sku.capacity.")
	}
	set, size := r.set, *patch.SKU.Capacity
	switch match := r.Header.Get("If-Match"); {
	case match != "" && match != "*" && match != set.etag():
		return refuse(http.StatusPreconditionFailed, "PreconditionFailed", "The ETag is %s, not %s.", set.etag(), match)
	case size < 0 || size > maxCapacity:
		return Refusal{http.StatusBadRequest, "InvalidParameter", "The capacity must be from 0 to 1000.", "sku.capacity"}.reply()
	}
	if refusal := set.refusalOf(size); refusal != nil {
		return refusal.reply()
	}
	if set.race && size < set.capacity {
		set.race = false
		if set.cancelLaunch() || set.shortfall(set.capacity) > 0 {
			set.addVM(r.now)
		}
	}
	set.writes = append(set.writes, sim.Write{At: r.now, From: set.capacity, To: size})
	version, changes := set.version, size != set.capacity
	op := set.resize(r.now, size, sim.ScaledIn)
	if !changes {
		set.version = version // The ETag follows the model, not the writes.
	}
	answer := s.getSet(r)
	announce(answer, r, op)
	return answer
}

// announce tells the client where to poll an operation, and returns the URL.
func announce(answer reply, r *request, op *operation) string {
	url := "https://" + r.Host + "/subscriptions/" + SubscriptionID + "/providers/Microsoft.Compute/locations/" + Location +
		"/operations/" + op.id + "?api-version=" + r.URL.Query().Get("api-version") + "&s=" + OperationSignature
	answer.header.Set("Azure-Asyncoperation", url)
	answer.header.Set("Retry-After", "10")
	return url
}

// getOperation reports a failure with status 200, as Azure does.
func (s *Sim) getOperation(r *request) reply {
	op := s.operations[r.PathValue("operation")]
	if op == nil || r.URL.Query().Get("s") != OperationSignature {
		return refuse(http.StatusNotFound, "NotFound", "There is no such operation.")
	}
	op.set.advance(r.now)
	body := wireOperation{Name: op.id, Status: op.status, StartTime: s.stamp(op.started)}
	if op.ended.IsZero() {
		answer := ok(body)
		answer.header.Set("Retry-After", "37")
		return answer
	}
	body.EndTime, body.Error = s.stamp(op.ended), op.err
	return ok(body)
}
