// Package awsapi makes the calls to AWS: it has the SDK's clients, the list of operations,
// their paging and budgets, and puts their errors in the terms of package cloud.
package awsapi

import (
	"context"

	"github.com/scaleshim/scaleshim/internal/backend/budget"
)

// Action is an API operation, under the name that IAM has for it.
type Action struct {
	Service, name string
	write         bool
}

func (a Action) String() string { return a.Service + ":" + a.name }

// These are all the operations that scaleshim calls.
var (
	DescribeGroups         = Action{Service: "autoscaling", name: "DescribeAutoScalingGroups"}
	DescribeActivities     = Action{Service: "autoscaling", name: "DescribeScalingActivities"}
	DescribeConfigurations = Action{Service: "autoscaling", name: "DescribeLaunchConfigurations"}
	SetDesiredCapacity     = Action{Service: "autoscaling", name: "SetDesiredCapacity", write: true}
	TerminateInstance      = Action{Service: "autoscaling", name: "TerminateInstanceInAutoScalingGroup", write: true}
	SetProtection          = Action{Service: "autoscaling", name: "SetInstanceProtection", write: true}
	DescribeTemplates      = Action{Service: "ec2", name: "DescribeLaunchTemplateVersions"}
	DescribeImages         = Action{Service: "ec2", name: "DescribeImages"}
	DescribeTypes          = Action{Service: "ec2", name: "DescribeInstanceTypes"}
	MatchTypes             = Action{Service: "ec2", name: "GetInstanceTypesFromInstanceRequirements"}
	DescribeSpotPrices     = Action{Service: "ec2", name: "DescribeSpotPriceHistory"}
	GetProducts            = Action{Service: "pricing", name: "GetProducts"}
	DescribeNodegroup      = Action{Service: "eks", name: "DescribeNodegroup"}
	GetCallerIdentity      = Action{Service: "sts", name: "GetCallerIdentity"}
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
