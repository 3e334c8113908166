package asg

import (
	"cmp"

	"github.com/scaleshim/scaleshim/internal/backend/groupspec"
)

// CheckGroups says why New would refuse Options.Nodes or Options.Discovery.
func CheckGroups(nodes, specs []string) error {
	_, nodesErr := groupspec.ParseAll(nodes)
	_, _, specsErr := parseDiscovery(specs)
	return cmp.Or(nodesErr, specsErr)
}
