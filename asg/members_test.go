package asg

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/smithy-go/middleware"
	"github.com/google/go-cmp/cmp"
)

const (
	firstInstances = `<Instances>
    <member>
      <LaunchTemplate><Version>1</Version></LaunchTemplate><InstanceId>i-1</InstanceId><AvailabilityZone>z</AvailabilityZone>
      <LifecycleState>InService</LifecycleState><HealthStatus>Unhealthy</HealthStatus>
      <WeightedCapacity>2</WeightedCapacity><ProtectedFromScaleIn>true</ProtectedFromScaleIn>
    </member>
    <member><InstanceId>i-2</InstanceId></member>
  </Instances>`
	repeatedInstances = `<Instances><member><InstanceId>i-3</InstanceId></member></Instances>`
	groupsReply       = `<?xml version="1.0"?>
<DescribeAutoScalingGroupsResponse xmlns="urn:a"><DescribeAutoScalingGroupsResult><AutoScalingGroups>
<member>
  ` + firstInstances + `
  <Tags><member><Key>Instances</Key></member></Tags><AutoScalingGroupName>a&amp;b</AutoScalingGroupName>
</member>
<member><AutoScalingGroupName>empty</AutoScalingGroupName><Instances/></member>
<member><AutoScalingGroupName>bare</AutoScalingGroupName><Other><Instances>kept</Instances></Other></member>
<member><AutoScalingGroupName>a&amp;b</AutoScalingGroupName>` + repeatedInstances + `</member>
</AutoScalingGroups><NextToken>t</NextToken></DescribeAutoScalingGroupsResult></DescribeAutoScalingGroupsResponse>`
)

func TestOnlyTheInstancesAreTakenOutOfAReply(t *testing.T) {
	rest, members, err := splitMembers(strings.NewReader(groupsReply))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.NewReplacer(firstInstances, "", repeatedInstances, "", "<Instances/>", "").Replace(groupsReply), string(rest)); diff != "" {
		t.Error(diff)
	}
	want := membersByGroup{"a&b": {{"i-1", "z", types.LifecycleStateInService, "Unhealthy", "2", true}, {ID: "i-2"}}, "empty": nil, "bare": nil}
	if diff := cmp.Diff(want, members); diff != "" {
		t.Error(diff)
	}
}

func TestAReplyThatBreaksOffIsNotAShorterList(t *testing.T) {
	for end := strings.Index(groupsReply, "<Describe") + 1; end < len(groupsReply); end++ {
		if _, members, err := splitMembers(strings.NewReader(groupsReply[:end])); err == nil {
			t.Fatalf("%q gives %v", groupsReply[:end], members)
		}
	}
	reset := errors.New("connection reset")
	if _, _, err := splitMembers(io.MultiReader(strings.NewReader(groupsReply[:300]), iotest.ErrReader(reset))); !errors.Is(err, reset) {
		t.Errorf("got %v", err)
	}
}

func TestAGroupWhoseInstancesWereNotFoundIsNotEmpty(t *testing.T) {
	var reply middleware.Metadata
	reply.Set(membersKey{}, membersByGroup{"other": nil})
	if group, err := withInstances(types.AutoScalingGroup{AutoScalingGroupName: aws.String("a")}, reply); err == nil {
		t.Errorf("got %+v", group)
	}
}
