package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/asg"
)

func sourcesFlag(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "sources.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return " --sources=" + path
}

func TestThePodMayAssumeEachRoleAndScaleOnlyWhatNeedsNone(t *testing.T) {
	const pod, role = "arn:aws:iam::444455556666:role/pod", "arn:aws:iam::111122223333:role/scaleshim"
	t.Setenv("AWS_ROLE_ARN", pod)
	printed, text := policyFor[awsPolicies](t, "--cloud-provider=aws --nodes=0:1:home"+sourcesFlag(t, `sources:
- {name: west, region: us-west-2, roleARN: "`+role+`", externalID: word, nodes: "0:1:theirs"}
- {name: east, region: us-east-2, autoDiscovery: "asg:tag=prod"}`))

	var granted []string
	for _, statement := range printed.PodPolicy.Statement {
		granted = append(granted, statement.Sid+" "+strings.Join(statement.Resource, ","))
	}
	if want := []string{
		"Read *",
		"ScaleNamedGroups arn:*:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/home",
		"ScaleTaggedGroups2 arn:*:autoscaling:us-east-2:*:autoScalingGroup:*:autoScalingGroupName/*",
		"AssumeSources " + role,
	}; !slices.Equal(granted, want) {
		t.Errorf("the pod gets %q, want %q", granted, want)
	}
	west := printed.Sources[1]
	trust, writes := west.TrustPolicy.Statement[0], west.Policy.Statement[1].Resource[0]
	if trust.Principal != (asg.Principal{AWS: pod}) || trust.Condition.StringEquals["sts:ExternalId"] != "word" ||
		!strings.Contains(writes, ":us-west-2:") || strings.Count(text, "TrustPolicy") != 1 || strings.Contains(text, "null") {
		t.Errorf("got:\n%s", text)
	}
}

func TestEachAzureSourceGetsRolesOfItsOwnScope(t *testing.T) {
	const other = "5b5c1b00-0000-4000-8000-000000000009"
	t.Setenv("ARM_SUBSCRIPTION_ID", "sub")
	printed, text := policyFor[azureRoles](t, "--cloud-provider=azure"+sourcesFlag(t, `sources:
- {name: a, resourceGroup: one, nodes: "0:1:Deallocate:gpu"}
- {name: b, resourceGroup: two, subscriptionID: `+other+`, nodes: "0:1:gpu"}`))
	var scopes []string
	for _, s := range printed.Sources {
		scopes = slices.Concat(scopes, s.ResourceGroupRole.AssignableScopes, s.SubscriptionRole.AssignableScopes)
	}
	want := []string{"/subscriptions/sub/resourceGroups/one", "/subscriptions/sub", "/subscriptions/" + other + "/resourceGroups/two", "/subscriptions/" + other}
	if !slices.Equal(scopes, want) || strings.Count(text, "deallocate/action") != 1 {
		t.Errorf("got:\n%s", text)
	}
}
