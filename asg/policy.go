package asg

import (
	"errors"
	"slices"
	"strings"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/internal/backend/groupspec"
	"github.com/scaleshim/scaleshim/internal/backend/permit"
)

// Policy is an IAM policy document.
type Policy struct {
	Version   string
	Statement []Statement
}

// Statement is one of a Policy's.
type Statement struct {
	Sid, Effect string
	// A trust policy has a Principal, and no Resource.
	Principal Principal `json:",omitzero"`
	Action    []string
	Resource  []string  `json:",omitempty"`
	Condition Condition `json:",omitzero"`
}

// Principal is a role's ARN.
type Principal struct{ AWS string }

const (
	policyVersion = "2012-10-17"
	readSid       = "Read"
	// groupARN is followed by a group's name.
	groupARN = "arn:*:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/"
)

// Condition has the tags that a group must have: with any value, or with the one given.
type Condition struct {
	Null, StringEquals map[string]string `json:",omitempty"`
}

var (
	// IAM reads $ as the start of a variable, and in a resource * and ? as wildcards.
	literalValue = strings.NewReplacer("$", "${$}")
	literalName  = strings.NewReplacer("$", "${$}", "*", "${*}", "?", "${?}")
)

// LeastPolicy allows the calls for the given uses, and writes only to the groups that
// Options.Nodes and Options.Discovery choose.
func LeastPolicy(nodes, specs []string, uses permit.Use) (Policy, error) {
	named, err := groupspec.ParseAll(nodes)
	if err != nil {
		return Policy{}, err
	}
	tags, _, err := parseDiscovery(specs)
	if err != nil {
		return Policy{}, err
	}
	// Auto Scaling's and EC2's reads cannot be limited to a resource.
	policy := Policy{Version: policyVersion, Statement: []Statement{
		{Sid: readSid, Effect: "Allow", Action: actionsFor(uses &^ permit.Writes), Resource: []string{"*"}},
	}}
	writes := actionsFor(uses & permit.Writes)
	switch {
	case len(writes) == 0:
		return policy, nil
	case len(named)+len(tags) == 0:
		return Policy{}, errors.New("the policy allows writes only to your groups: pass --nodes or --node-group-auto-discovery")
	case len(tags) > 0:
		policy.Statement = append(policy.Statement, Statement{
			Sid: "ScaleTaggedGroups", Effect: "Allow", Action: writes, Resource: []string{"*"}, Condition: tags.condition(),
		})
	}
	var groups []string
	for _, spec := range named {
		groups = append(groups, groupARN+literalName.Replace(spec.Name))
	}
	if len(groups) > 0 {
		policy.Statement = append(policy.Statement, Statement{Sid: "ScaleNamedGroups", Effect: "Allow", Action: writes, Resource: groups})
	}
	return policy, nil
}

func actionsFor(uses permit.Use) (actions []string) {
	for _, a := range awsapi.Actions {
		if a.Use&uses != 0 {
			actions = append(actions, a.String())
		}
	}
	slices.Sort(actions)
	return actions
}

func (d discovery) condition() Condition {
	c := Condition{Null: map[string]string{}, StringEquals: map[string]string{}}
	for _, tag := range d {
		if key := "aws:ResourceTag/" + tag.key; tag.value == "" {
			c.Null[key] = "false"
		} else {
			c.StringEquals[key] = literalValue.Replace(tag.value)
		}
	}
	return c
}
