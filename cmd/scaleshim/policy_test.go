package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/vmss"
)

func policyFor[T any](t *testing.T, flags string) (document T, text string) {
	t.Helper()
	out, err := execute(t, strings.Fields("policy "+flags)...)
	if err != nil {
		t.Fatal(err)
	}
	text = out[strings.Index(out, "{"):]
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&document); err != nil {
		t.Fatal(err)
	}
	return document, text
}

func TestAWSWritesAreLimitedToTheGroupsOfTheFlags(t *testing.T) {
	policy, text := policyFor[asg.Policy](t, "--cloud-provider=aws --node-group-auto-discovery=asg:tag=enabled,cluster=${prod} --nodes=0:1:gpu*")
	writes := []string{"autoscaling:SetDesiredCapacity", "autoscaling:SetInstanceProtection", "autoscaling:TerminateInstanceInAutoScalingGroup"}
	want := []asg.Statement{
		{Sid: "ScaleTaggedGroups", Effect: "Allow", Action: writes, Resource: []string{"*"}, Condition: asg.Condition{
			Null:         map[string]string{"aws:ResourceTag/enabled": "false"},
			StringEquals: map[string]string{"aws:ResourceTag/cluster": "${$}{prod}"},
		}},
		{Sid: "ScaleNamedGroups", Effect: "Allow", Action: writes, Resource: []string{"arn:*:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/gpu${*}"}},
	}
	if diff := cmp.Diff(want, policy.Statement[1:]); diff != "" || strings.Contains(text, "null") || strings.Count(text, "Condition") != 1 {
		t.Errorf("-want +got:\n%s\n%s", diff, text)
	}
}

func TestAPolicyHasOnlyWhatTheFlagsUse(t *testing.T) {
	t.Setenv("ARM_SUBSCRIPTION_ID", "sub")
	t.Setenv("ARM_RESOURCE_GROUP", "nodes")
	const aws, azure = "--cloud-provider=aws --nodes=0:1:a ", "--cloud-provider=azure "
	for flags, c := range map[string]struct{ has, lacks string }{
		aws:                                 {"SetInstanceProtection DescribeScalingActivities", "Price pricing sts:"},
		aws + "--scale-in-protection=false": {"SetDesiredCapacity Terminate", "Protection"},
		aws + "--prices":                    {"pricing:GetProducts DescribeSpotPriceHistory", ""},
		"--cloud-provider=aws --read-only":  {"DescribeAutoScalingGroups", "Set Terminate"},
		azure:                               {"/write delete/action /subscriptions/sub/resourceGroups/nodes", "start deallocate skus virtualMachines/delete"},
		azure + "--parking":                 {"start/action deallocate/action", ""},
		azure + "--nodes=0:1:Deallocate:a":  {"start/action deallocate/action", ""},
		azure + "--read-only --nodes=0:1:Deallocate:a": {"virtualMachineScaleSets/read", "/write /action"},
		azure + "--scope=subscription --prices":        {"skus/read operations/read eventtypes", `/write /action resourceGroups ""`},
	} {
		var text string
		if strings.Contains(flags, "azure") {
			_, text = policyFor[vmss.Role](t, flags)
		} else {
			_, text = policyFor[asg.Policy](t, flags)
		}
		for words, want := range map[string]bool{c.has: true, c.lacks: false} {
			for word := range strings.FieldsSeq(words) {
				if strings.Contains(text, word) != want {
					t.Errorf("%s: %s should be there: %t\n%s", flags, word, want, text)
				}
			}
		}
	}
	t.Setenv("ARM_SUBSCRIPTION_ID", "")
	for flags, fault := range map[string]string{
		"":                              "--cloud-provider is required",
		"--cloud-provider=aws":          "only to your groups",
		aws + "--parking":               "only for --cloud-provider=azure",
		aws + "--nodes=a":               "MIN:MAX:NAME",
		azure:                           "set ARM_SUBSCRIPTION_ID",
		azure + "--parking --read-only": "drop one or the other",
	} {
		if out, err := execute(t, strings.Fields("policy "+flags)...); err == nil || !strings.Contains(err.Error(), fault) || out != "" {
			t.Errorf("%q gives %v, want %q", flags, err, fault)
		}
	}
}
