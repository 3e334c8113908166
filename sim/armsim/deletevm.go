package armsim

import (
	"net/http"
	"path"
	"strings"

	"github.com/scaleshim/scaleshim/sim"
)

// deleteVM deletes a Flexible set's VM as a resource of its own. The set's capacity stays.
func (s *Sim) deleteVM(r *request) reply {
	for _, set := range s.order {
		set.advance(r.now)
		for _, v := range set.vms {
			if set.flexible && strings.EqualFold(path.Base(v.providerID), r.PathValue("vm")) {
				set.remove(r.now, v, sim.Deleted)
				return reply{status: http.StatusAccepted, header: http.Header{}}
			}
		}
	}
	return reply{status: http.StatusNoContent, header: http.Header{}}
}
