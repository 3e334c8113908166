package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/scaleshim/scaleshim/cloud"
)

// parkingFindings calls Kubernetes only if a group parks.
func parkingFindings(ctx context.Context, backend cloud.Backend, options Options) []cloud.Finding {
	if _, can := backend.(cloud.Parker); !can || options.Nodes == nil {
		return nil
	}
	readings, err := backend.List(ctx)
	if err != nil {
		return []cloud.Finding{{Severity: cloud.Warning, Problem: fmt.Sprintf("parking could not be checked: %v", err), Remedy: retryRemedy}}
	}
	var parkers []string
	for _, reading := range readings {
		if reading.Group.Parks {
			parkers = append(parkers, reading.Group.ID)
		}
	}
	if len(parkers) == 0 {
		return nil
	}
	groups := strings.Join(parkers, ", ")
	err = options.Nodes.Check(ctx)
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
