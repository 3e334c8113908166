// Package awsapi makes the calls to AWS: it has the SDK's clients, the list of operations,
// their paging and budgets, and puts their errors in the terms of package cloud.
package awsapi

import (
	"context"

	"github.com/scaleshim/scaleshim/internal/backend/budget"
	"github.com/scaleshim/scaleshim/internal/backend/permit"
)

// Action is an API operation, under the name that IAM has for it.
type Action struct {
	Service, name string
	Use           permit.Use
	write         bool
}

// Actions has each Action, for the policy.
var Actions []Action

func action(service, name string, use permit.Use) Action {
	a := Action{Service: service, name: name, Use: use, write: use&permit.Writes != 0}
	Actions = append(Actions, a)
	return a
}

func (a Action) String() string { return a.Service + ":" + a.name }

// These are all the operations that scaleshim calls.
var (
	DescribeGroups         = action("autoscaling", "DescribeAutoScalingGroups", permit.Read)
	DescribeActivities     = action("autoscaling", "DescribeScalingActivities", permit.Read)
	DescribeConfigurations = action("autoscaling", "DescribeLaunchConfigurations", permit.Read)
	SetDesiredCapacity     = action("autoscaling", "SetDesiredCapacity", permit.Scale)
	TerminateInstance      = action("autoscaling", "TerminateInstanceInAutoScalingGroup", permit.Scale)
	SetProtection          = action("autoscaling", "SetInstanceProtection", permit.Protect)
	DescribeTemplates      = action("ec2", "DescribeLaunchTemplateVersions", permit.Read)
	DescribeImages         = action("ec2", "DescribeImages", permit.Read)
	DescribeInstances      = action("ec2", "DescribeInstances", permit.Read)
	DescribeTypes          = action("ec2", "DescribeInstanceTypes", permit.Read)
	MatchTypes             = action("ec2", "GetInstanceTypesFromInstanceRequirements", permit.Read)
	DescribeSpotPrices     = action("ec2", "DescribeSpotPriceHistory", permit.Price)
	GetProducts            = action("pricing", "GetProducts", permit.Price)
	DescribeNodegroup      = action("eks", "DescribeNodegroup", permit.Read)
	GetCallerIdentity      = action("sts", "GetCallerIdentity", permit.None)
)

type callKey struct{}

// callState follows one call through the SDK's attempts at it.
type callState struct {
	action Action
	budget *budget.Budget
	// sent says that a request has been handed to the network.
	sent bool
}

// beginAttempt charges a retry. The first attempt is the caller's to pay for,
// since only the caller knows whether it can wait.
func (c *callState) beginAttempt() {
	if c.sent {
		c.budget.Spend()
	}
	c.sent = true
}

// Call runs an operation of the SDK, and puts its error in the terms of package cloud.
func Call[In, Out, Option any](
	ctx context.Context, a Action, budget *budget.Budget,
	operation func(context.Context, In, ...Option) (Out, error), input In, options ...Option,
) (Out, error) {
	state := &callState{action: a, budget: budget}
	output, err := operation(context.WithValue(ctx, callKey{}, state), input, options...)
	if err != nil {
		return output, explain(a, state.sent, err)
	}
	return output, nil
}
