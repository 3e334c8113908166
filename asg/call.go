package asg

import (
	"context"

	"github.com/scaleshim/scaleshim/internal/backend/budget"
)

// action is an API operation, under the name that IAM has for it.
type action struct {
	service, name string
	write         bool
}

func (a action) String() string { return a.service + ":" + a.name }

// These are all the operations that scaleshim calls.
var (
	describeGroups         = action{service: "autoscaling", name: "DescribeAutoScalingGroups"}
	describeActivities     = action{service: "autoscaling", name: "DescribeScalingActivities"}
	describeConfigurations = action{service: "autoscaling", name: "DescribeLaunchConfigurations"}
	setDesiredCapacity     = action{service: "autoscaling", name: "SetDesiredCapacity", write: true}
	terminateInstance      = action{service: "autoscaling", name: "TerminateInstanceInAutoScalingGroup", write: true}
	setProtection          = action{service: "autoscaling", name: "SetInstanceProtection", write: true}
	describeTemplates      = action{service: "ec2", name: "DescribeLaunchTemplateVersions"}
	describeImages         = action{service: "ec2", name: "DescribeImages"}
	describeTypes          = action{service: "ec2", name: "DescribeInstanceTypes"}
	matchTypes             = action{service: "ec2", name: "GetInstanceTypesFromInstanceRequirements"}
	describeSpotPrices     = action{service: "ec2", name: "DescribeSpotPriceHistory"}
	getProducts            = action{service: "pricing", name: "GetProducts"}
	describeNodegroup      = action{service: "eks", name: "DescribeNodegroup"}
	getCallerIdentity      = action{service: "sts", name: "GetCallerIdentity"}
)

type callKey struct{}

// callState follows one call through the SDK's attempts at it.
type callState struct {
	action action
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

// call runs an operation of the SDK, and puts its error in the terms of package cloud.
func call[In, Out, Option any](
	ctx context.Context, a action, budget *budget.Budget,
	operation func(context.Context, In, ...Option) (Out, error), input In, options ...Option,
) (Out, error) {
	state := &callState{action: a, budget: budget}
	output, err := operation(context.WithValue(ctx, callKey{}, state), input, options...)
	if err != nil {
		return output, explain(a, state.sent, err)
	}
	return output, nil
}
