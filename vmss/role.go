package vmss

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scaleshim/scaleshim/internal/backend/groupspec"
	"github.com/scaleshim/scaleshim/internal/backend/permit"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// Role is a custom role, as az role definition create takes it.
type Role struct {
	Name, Description         string
	Actions, AssignableScopes []string
}

// LeastRoles allow the calls for the given uses. One is for the resource group, and the other for
// the few reads that only the subscription can grant. A set that Options.Nodes parks adds parking
// to scaling. It reads Options.CloudConfig and Options.Getenv, and calls nothing.
func LeastRoles(options Options, uses permit.Use) (group, subscription Role, err error) {
	if len(options.Nodes)+len(options.Discovery) > 0 {
		d, err := parseDiscovery(options.Nodes, options.Discovery)
		if err != nil {
			return group, subscription, err
		}
		if uses&permit.Scale != 0 && slices.Contains(slices.Collect(maps.Values(d.modes)), groupspec.Deallocate) {
			uses |= permit.Park
		}
	}
	config, err := loadConfig(options)
	if err != nil {
		return group, subscription, err
	}
	if config.SubscriptionID == "" {
		return group, subscription, errors.New("no subscription: set ARM_SUBSCRIPTION_ID, or subscriptionId in --cloud-config")
	}
	scope := "/subscriptions/" + config.SubscriptionID
	return newRole(scope+"/resourceGroups/"+config.ResourceGroup, uses, false), newRole(scope, uses, true), nil
}

func newRole(scope string, uses permit.Use, wide bool) Role {
	var actions []string
	for _, api := range armapi.APIs {
		if api.Use&uses != 0 && api.Wide == wide {
			actions = append(actions, api.Permission)
		}
	}
	slices.Sort(actions)
	role := Role{Description: "What scaleshim needs on " + scope, Actions: slices.Compact(actions), AssignableScopes: []string{scope}}
	// A name must be unique in the whole tenant.
	sum := sha256.Sum256(fmt.Append(nil, strings.ToLower(scope), role.Actions))
	role.Name = fmt.Sprintf("scaleshim-%x", sum[:4])
	return role
}
