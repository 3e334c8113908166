package main

import (
	"os"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/sources"
	"github.com/scaleshim/scaleshim/internal/backend/permit"
	"github.com/scaleshim/scaleshim/vmss"
)

// awsPolicies is what policy prints with --sources.
type awsPolicies struct {
	// PodPolicy is all that the pod's own role needs.
	PodPolicy asg.Policy
	Sources   []awsSourcePolicy
}

// awsSourcePolicy is for the source's role. Without one, PodPolicy includes it.
type awsSourcePolicy struct {
	Name        string
	RoleARN     string `json:",omitempty"`
	Policy      asg.Policy
	TrustPolicy asg.Policy `json:",omitzero"`
}

func awsPoliciesFor(all []sources.Source, uses permit.Use) (printed awsPolicies, err error) {
	var (
		own   []asg.Policy
		roles []string
	)
	for _, s := range all {
		source := awsSourcePolicy{Name: s.Name, RoleARN: s.AWS.RoleARN}
		if source.Policy, err = asg.LeastPolicy(s.Nodes, s.Discovery, uses); err != nil {
			return printed, err
		}
		if s.AWS.Region != "" {
			source.Policy = s.AWS.Narrow(source.Policy)
		}
		if source.RoleARN == "" {
			own = append(own, source.Policy)
		} else {
			source.TrustPolicy = s.AWS.TrustPolicy()
			roles = append(roles, source.RoleARN)
		}
		printed.Sources = append(printed.Sources, source)
	}
	printed.PodPolicy = asg.PodPolicy(own, roles)
	return printed, nil
}

// azureRoles is what policy prints with --sources. The one identity needs them all.
type azureRoles struct{ Sources []azureSourceRoles }

type azureSourceRoles struct {
	Name                                string
	ResourceGroupRole, SubscriptionRole vmss.Role
}

func azureRolesOf(s sources.Source, cloudConfig string, uses permit.Use) (roles azureSourceRoles, err error) {
	roles.Name = s.Name
	roles.ResourceGroupRole, roles.SubscriptionRole, err = vmss.LeastRoles(vmss.Options{
		Nodes: s.Nodes, Discovery: s.Discovery, Source: s.Azure, CloudConfig: cloudConfig, Getenv: os.Getenv,
	}, uses)
	return roles, err
}

func azureRolesFor(all []sources.Source, cloudConfig string, uses permit.Use) (printed azureRoles, err error) {
	for _, s := range all {
		roles, err := azureRolesOf(s, cloudConfig, uses)
		if err != nil {
			return printed, err
		}
		printed.Sources = append(printed.Sources, roles)
	}
	return printed, nil
}
