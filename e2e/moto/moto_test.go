package moto

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cloud"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

const templatePrefix = "k8s.io/cluster-autoscaler/node-template/"

type groupInput = autoscaling.CreateAutoScalingGroupInput

// TestMoto shares one server, which is slow to start.
func TestMoto(t *testing.T) {
	startMoto(t)
	a := newAccount(t)
	t.Run("discovery", a.testDiscovery)
	t.Run("happy path", a.testHappyPath)
	t.Run("templates", a.testTemplates)
	t.Run("doctor", a.testDoctor)
	t.Run("verify", a.testVerify)
}

// eventually waits for something that the shim does in the background.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func (a account) testDiscovery(t *testing.T) {
	input := groupInput{LaunchTemplate: a.template(t, "discovery", false, "m5.large")}
	a.group(t, "ours", input, map[string]string{"enabled": "true", "cluster": "prod"})
	a.group(t, "theirs", input, map[string]string{"enabled": "true", "cluster": "staging"})
	a.group(t, "disabled", input, map[string]string{"cluster": "prod"})
	a.group(t, "named", input, nil)

	conn := serve(t, asg.Options{Discovery: []string{"asg:tag=enabled,cluster=prod"}, Nodes: []string{"1:9:named", "0:1:absent"}})
	var got []string
	for _, g := range must(conn.NodeGroups(t.Context(), &pb.NodeGroupsRequest{}))(t).GetNodeGroups() {
		got = append(got, fmt.Sprintf("%d:%d:%s", g.GetMinSize(), g.GetMaxSize(), g.GetId()))
	}
	if want := []string{"1:5:named", "0:5:ours"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func (a account) testHappyPath(t *testing.T) {
	const id = "workers"
	a.group(t, id, groupInput{LaunchTemplate: a.template(t, id, false, "m5.large")}, nil)
	inCloud := func() (desired int32, providerIDs []string) {
		g := a.describe(t, id)
		for _, instance := range g.Instances {
			providerIDs = append(providerIDs, "aws:///"+*instance.AvailabilityZone+"/"+*instance.InstanceId)
		}
		return *g.DesiredCapacity, slices.Sorted(slices.Values(providerIDs))
	}
	conn, ctx := serve(t, asg.Options{Nodes: []string{"0:5:" + id}}), t.Context()
	must(conn.Refresh(ctx, &pb.RefreshRequest{}))(t)
	must(conn.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: id, Delta: 3}))(t)
	desired, machines := inCloud()
	if desired != 3 || len(machines) != 3 {
		t.Fatalf("moto has the size %d and the machines %v, want three", desired, machines)
	}
	eventually(t, func() error {
		var listed []string
		for _, instance := range must(conn.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: id}))(t).GetInstances() {
			listed = append(listed, instance.GetId())
		}
		if slices.Sort(listed); !slices.Equal(listed, machines) {
			return fmt.Errorf("the shim lists %v, and moto has %v", listed, machines)
		}
		return nil
	})

	locator := must(asg.New(ctx, asg.Options{Nodes: []string{"0:5:" + id}}))(t).(cloud.Locator)
	addresses := must(locator.Addresses(ctx, []string{machines[0], "aws:///us-east-1a/i-0fedcba9876543210"}))(t)
	if len(addresses) != 1 || addresses[0].ProviderID != machines[0] || !addresses[0].IP.Is4() {
		t.Errorf("the addresses are %v, want that of %s alone", addresses, machines[0])
	}

	node := &pb.ExternalGrpcNode{Name: "node-1", ProviderID: machines[1]}
	if got := must(conn.NodeGroupForNode(ctx, &pb.NodeGroupForNodeRequest{Node: node}))(t).GetNodeGroup().GetId(); got != id {
		t.Fatalf("the node is in the group %q", got)
	}
	for range 2 {
		must(conn.NodeGroupDeleteNodes(ctx, &pb.NodeGroupDeleteNodesRequest{Id: id, Nodes: []*pb.ExternalGrpcNode{node}}))(t)
	}
	target := must(conn.NodeGroupTargetSize(ctx, &pb.NodeGroupTargetSizeRequest{Id: id}))(t).GetTargetSize()
	if desired, left := inCloud(); desired != 2 || target != 2 || !slices.Equal(left, []string{machines[0], machines[2]}) {
		t.Errorf("after deleting the second of %v: the target is %d, the size %d, and %v are left", machines, target, desired, left)
	}
}

func (a account) testTemplates(t *testing.T) {
	const instanceType = corev1.LabelInstanceTypeStable
	versions := a.template(t, "versions", false, "m5.large", "c5.xlarge", "r5.2xlarge")
	at := func(version string) groupInput {
		return groupInput{LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateName: versions.LaunchTemplateName, Version: &version}}
	}
	mixed := func(instanceTypes ...string) groupInput {
		var overrides []types.LaunchTemplateOverrides
		for _, name := range instanceTypes {
			overrides = append(overrides, types.LaunchTemplateOverrides{InstanceType: &name})
		}
		return groupInput{MixedInstancesPolicy: &types.MixedInstancesPolicy{LaunchTemplate: &types.LaunchTemplate{
			LaunchTemplateSpecification: versions,
			Overrides:                   overrides,
		}}}
	}
	image, _ := a.image(t, false)
	must(a.autoscaling.CreateLaunchConfiguration(t.Context(), &autoscaling.CreateLaunchConfigurationInput{
		LaunchConfigurationName: aws.String("old"), ImageId: image, InstanceType: aws.String("t2.micro"),
	}))(t)
	a.addNodegroup(t)

	for name, c := range map[string]struct {
		input      groupInput
		tags, want map[string]string
	}{
		"default": {input: at("$Default"), want: map[string]string{
			instanceType: "m5.large", "cpu": "2", "memory": "8Gi", "ephemeral-storage": "75Gi", corev1.LabelTopologyZone: region + "a",
		}},
		"numbered":      {input: at("2"), want: map[string]string{instanceType: "c5.xlarge", "cpu": "4"}},
		"latest":        {input: at("$Latest"), want: map[string]string{instanceType: "r5.2xlarge", "memory": "64Gi"}},
		"configuration": {input: groupInput{LaunchConfigurationName: aws.String("old")}, want: map[string]string{"memory": "1Gi", corev1.LabelArchStable: "amd64"}},
		"windows":       {input: groupInput{LaunchTemplate: a.template(t, "windows", true, "m5.large")}, want: map[string]string{corev1.LabelOSStable: "windows"}},
		"least":         {input: mixed("g5.12xlarge", "m5.large"), want: map[string]string{"cpu": "2", "nvidia.com/gpu": "0"}},
		"arm":           {input: mixed("m6g.large"), want: map[string]string{corev1.LabelArchStable: "arm64"}},
		"nvidia":        {input: mixed("g5.12xlarge"), want: map[string]string{"nvidia.com/gpu": "4"}},
		"fractional":    {input: mixed("g6f.large"), want: map[string]string{"nvidia.com/gpu": "1"}},
		"amd":           {input: mixed("g4ad.xlarge"), want: map[string]string{"nvidia.com/gpu": "0", "amd.com/gpu": "1"}},
		"neuron":        {input: mixed("inf2.24xlarge"), want: map[string]string{"aws.amazon.com/neuron": "6", "aws.amazon.com/neuroncore": "12"}},
		"tagged": {
			at("1"),
			map[string]string{templatePrefix + "label/tier": "gold", templatePrefix + "taint/own": "us:NoExecute", templatePrefix + "resources/pods": "29"},
			map[string]string{"tier": "gold", "taint own": "own=us:NoExecute", "pods": "29"},
		},
		"managed": {
			at("1"),
			map[string]string{"eks:cluster-name": "prod", "eks:nodegroup-name": "managed"},
			map[string]string{"team": "ml", "taint gpu": "gpu:NoSchedule", "eks.amazonaws.com/nodegroup": "managed"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			a.group(t, name, c.input, c.tags)
			got := describeTemplate(t, serve(t, asg.Options{Nodes: []string{"0:5:" + name}}), name)
			for key, want := range c.want {
				if got[key] != want {
					t.Errorf("%s is %q, want %q", key, got[key], want)
				}
			}
		})
	}
}

func (a account) addNodegroup(t *testing.T) {
	cluster, role := aws.String("prod"), aws.String("arn:aws:iam::123456789012:role/eks")
	must(a.eks.CreateCluster(t.Context(), &eks.CreateClusterInput{Name: cluster, RoleArn: role, ResourcesVpcConfig: &ekstypes.VpcConfigRequest{}}))(t)
	must(a.eks.CreateNodegroup(t.Context(), &eks.CreateNodegroupInput{
		ClusterName: cluster, NodegroupName: aws.String("managed"), NodeRole: role, Subnets: []string{"subnet-1"},
		Labels: map[string]string{"team": "ml"},
		Taints: []ekstypes.Taint{{Key: aws.String("gpu"), Effect: ekstypes.TaintEffectNoSchedule}},
	}))(t)
}

// describeTemplate returns a group's labels, resources and taints by name.
func describeTemplate(t *testing.T, conn *shimtest.Conn, id string) map[string]string {
	t.Helper()
	var node corev1.Node
	eventually(t, func() error {
		reply, err := conn.NodeGroupTemplateNodeInfo(t.Context(), &pb.NodeGroupTemplateNodeInfoRequest{Id: id})
		if err != nil {
			return err
		}
		return node.Unmarshal(reply.GetNodeBytes())
	})
	described := maps.Clone(node.Labels)
	for name, quantity := range node.Status.Capacity {
		described[string(name)] = quantity.String()
	}
	for _, taint := range node.Spec.Taints {
		described["taint "+taint.Key] = taint.ToString()
	}
	return described
}

func (account) testDoctor(t *testing.T) {
	findings := must(asg.New(t.Context(), asg.Options{Nodes: []string{"0:1:absent"}}))(t).Examine(t.Context())
	for _, want := range []string{"autoscaling:DescribeAutoScalingGroups", "autoscaling:DescribeScalingActivities", "ec2:DescribeImages", "ec2:DescribeInstanceTypes"} {
		if !slices.Contains(findings, cloud.Finding{Problem: want + " is allowed"}) {
			t.Errorf("%s is not among the permissions in %+v", want, findings)
		}
	}
}
