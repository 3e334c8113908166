package armsim

import (
	"encoding/json"
	"net/http"
	"slices"
)

func (s *Sim) deleteInstances(r *request) reply {
	set := r.set
	if set.refuseForce && r.URL.Query().Get("forceDeletion") == "true" {
		return refuse(http.StatusConflict, "OperationNotAllowed", "This scale set does not support force deletion.")
	}
	// Azure's other batch operations read no IDs as every VM. Assume the worst of this one too.
	vms, refusal := namedVMs(r)
	if refusal != nil {
		return refusal.reply()
	}
	if set.preemptDelete {
		set.preemptDelete = false
		op := set.newOperation(r.now)
		op.preempt(r.now)
		return accepted(r, op)
	}
	return accepted(r, set.deleteVMs(r.now, vms))
}

func (s *Sim) deallocateInstances(r *request) reply {
	switch model := r.set.model; {
	case model.EphemeralDisk:
		return refuse(http.StatusConflict, "OperationNotAllowed", "A VM with an ephemeral OS disk cannot be deallocated.")
	case model.SpotPolicy == "Delete":
		return refuse(http.StatusConflict, "OperationNotAllowed", "A spot VM with the eviction policy Delete cannot be deallocated.")
	}
	return changePower(r, "deallocate/action", func(v *vm) {
		if r.set.deallocate(r.now, v, true) {
			v.parks = append(v.parks, r.now)
		}
	})
}

func (s *Sim) startInstances(r *request) reply {
	return changePower(r, "start/action", func(v *vm) { r.set.start(r.now, v, true) })
}

func changePower(r *request, action string, change func(*vm)) reply {
	if r.set.flexible {
		return refuse(http.StatusBadRequest, "BadRequest", "The VMs of a Flexible scale set are started and deallocated one by one.")
	}
	vms, refusal := namedVMs(r)
	if refusal != nil {
		return refusal.reply()
	}
	op := r.set.begin(r.now)
	op.action = action
	for _, v := range vms {
		change(v)
	}
	return accepted(r, op)
}

// namedVMs are those of a batch operation. A request that names none means them all.
func namedVMs(r *request) (vms []*vm, refusal *Refusal) {
	var body struct{ InstanceIDs []string }
	if len(r.body) > 0 && json.Unmarshal(r.body, &body) != nil {
		return nil, &Refusal{Status: http.StatusBadRequest, Code: "BadRequest", Message: "The body is not valid JSON."}
	}
	if len(body.InstanceIDs) == 0 {
		return slices.Clone(r.set.vms), nil
	}
	for _, id := range body.InstanceIDs {
		i := slices.IndexFunc(r.set.vms, func(v *vm) bool { return v.instanceID == id })
		if i < 0 {
			return nil, &Refusal{http.StatusBadRequest, "InvalidParameter", "Instance " + id + " is not an active VM of this scale set.", "instanceIds"}
		}
		vms = append(vms, r.set.vms[i])
	}
	return vms, nil
}

func accepted(r *request, op *operation) reply {
	answer := reply{status: http.StatusAccepted, header: http.Header{}}
	answer.header.Set("Location", announce(answer, r, op)+"&monitor=true")
	return answer
}
