package asg

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// unknownRole stands for the pod's role in a trust policy, where the environment does not name it.
const unknownRole = "arn:aws:iam::ACCOUNT:role/THE_PODS_ROLE"

// Pod Identity's session tags pass on to a role that it assumes, so that takes TagSession too.
const (
	assumeRole = "sts:AssumeRole"
	tagSession = "sts:TagSession"
)

// Narrow limits a LeastPolicy's writes to the source's region.
func (s Source) Narrow(policy Policy) Policy {
	policy.Statement = slices.Clone(policy.Statement)
	for i, statement := range policy.Statement {
		if statement.Sid == readSid {
			continue
		}
		statement.Resource = slices.Clone(statement.Resource)
		for j, resource := range statement.Resource {
			if resource == "*" {
				resource = groupARN + "*"
			}
			statement.Resource[j] = strings.Replace(resource, ":autoscaling:*:", ":autoscaling:"+s.Region+":", 1)
		}
		policy.Statement[i] = statement
	}
	return policy
}

// TrustPolicy lets the pod's role assume the source's.
func (s Source) TrustPolicy() Policy {
	principal := Principal{AWS: cmp.Or(ownRole(), unknownRole)}
	assume := Statement{Sid: "Assume", Effect: "Allow", Principal: principal, Action: []string{assumeRole}}
	if s.ExternalID != "" {
		assume.Condition.StringEquals = map[string]string{"sts:ExternalId": s.ExternalID}
	}
	return Policy{Version: policyVersion, Statement: []Statement{
		assume, {Sid: "PassTags", Effect: "Allow", Principal: principal, Action: []string{tagSession}},
	}}
}

// PodPolicy is for the pod's own role. It joins the policies of the sources that assume no role, and
// allows the given roles to be assumed.
func PodPolicy(policies []Policy, roleARNs []string) Policy {
	pod := Policy{Version: policyVersion}
	for i, policy := range policies {
		for _, statement := range policy.Statement {
			switch {
			case i > 0 && statement.Sid == readSid:
				continue // It is the same for all.
			case i > 0:
				statement.Sid += strconv.Itoa(i + 1)
			}
			pod.Statement = append(pod.Statement, statement)
		}
	}
	if len(roleARNs) > 0 {
		roles := slices.Compact(slices.Sorted(slices.Values(roleARNs)))
		pod.Statement = append(pod.Statement, Statement{Sid: "AssumeSources", Effect: "Allow", Action: []string{assumeRole, tagSession}, Resource: roles})
	}
	return pod
}
