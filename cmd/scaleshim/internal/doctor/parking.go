package doctor

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/scaleshim/scaleshim/cloud"
)

// parkingFindings calls Kubernetes only if a group parks.
func parkingFindings(ctx context.Context, sources []source, options Options) []cloud.Finding {
	var parkers []string
	for _, s := range sources {
		if _, can := s.Backend.(cloud.Parker); !can || options.Nodes == nil || s.listErr != nil {
			continue
		}
		readings, err := s.Backend.List(ctx)
		if err != nil {
			return []cloud.Finding{{Severity: cloud.Warning, Problem: fmt.Sprintf("parking could not be checked: %v", err), Remedy: retryRemedy}}
		}
		for _, reading := range readings {
			if reading.Group.Parks {
				parkers = append(parkers, path.Join(s.Name, reading.Group.ID))
			}
		}
	}
	if len(parkers) == 0 {
		return nil
	}
	groups := strings.Join(parkers, ", ")
	err := options.Nodes.Check(ctx)
	if err == nil {
		return []cloud.Finding{{Severity: cloud.Info, Problem: "Kubernetes allows get and delete on Nodes, for parking in " + groups}}
	}
	finding := cloud.Finding{
		Severity: cloud.Error,
		Problem:  fmt.Sprintf("machines cannot be parked in %s: %v", groups, err),
		Remedy:   "check the route to the API server",
	}
	if errors.Is(err, cloud.ErrDenied) {
		finding.Remedy = "give scaleshim that access, and run doctor in the sidecar or with its --kubeconfig; or turn Deallocate off"
	}
	// A watcher parks nothing, but the server that replaces it will.
	if options.ReadOnly {
		finding.Severity = cloud.Warning
	}
	return []cloud.Finding{finding}
}
