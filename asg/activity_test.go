package asg

import (
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/cloud"
)

var classified = []struct {
	message, code string
	class         cloud.Class
}{
	{"Could not launch Spot Instances. InsufficientInstanceCapacity - none left.", "InsufficientInstanceCapacity", cloud.OutOfResources},
	{"We currently do not have sufficient p5.48xlarge capacity", "InsufficientInstanceCapacity", cloud.OutOfResources},
	{"There is no Spot capacity available", "InsufficientInstanceCapacity", cloud.OutOfResources},
	{"UnfulfillableCapacity - insufficient capacity", "UnfulfillableCapacity", cloud.OutOfResources},
	{"Your Spot request price of 0.01 is lower than the minimum required", "SpotMaxPriceTooLow", cloud.OutOfResources},
	{"more vCPU capacity than your current vCPU limit", "VcpuLimitExceeded", cloud.OutOfResources},
	{"20 instance(s) are already running", "InstanceLimitExceeded", cloud.OutOfResources},
	{"Max spot instance count exceeded", "MaxSpotInstanceCountExceeded", cloud.OutOfResources},
	{"quota for maximum Fleet Requests", "MaxFleetCountExceeded", cloud.OutOfResources},
	{"not enough free addresses in subnet", "InsufficientFreeAddressesInSubnet", cloud.OutOfResources},
	{"Termination Reason: Client.VolumeLimitExceeded", "VolumeLimitExceeded", cloud.OutOfResources},
	{"Termination Reason: Client.InvalidKMSKey.InvalidState", "InvalidKMSKey", cloud.Other},
	{"Instance failed to complete user's Lifecycle Action", "LifecycleActionAbandoned", cloud.Other},
	{"InvalidFleetConfiguration - m9.large is not supported in that zone", "InvalidFleetConfiguration", cloud.Other},
	{"m9.large is not supported in your requested Availability Zone", "UnsupportedConfiguration", cloud.Other},
	{"The key pair 'ops' does not exist", "ResourceNotFound", cloud.Other},
	// The rest of the messages in the troubleshooting pages of AWS's user guide.
	{"The requested reservation does not have sufficient compatible and available capacity for this request.", "ReservationCapacityExceeded", cloud.OutOfResources},
	{"Your Capacity Block reservation cr-0abc is not active yet.", "CapacityBlockNotActive", cloud.OutOfResources},
	{"The requested configuration is currently not supported.", "UnsupportedConfiguration", cloud.Other},
	{"The requested Availability Zone is no longer supported.", "UnsupportedConfiguration", cloud.Other},
	{"EBS block device mappings not supported for instance-store AMIs.", "UnsupportedConfiguration", cloud.Other},
	{"Placement groups may not be used with instances of type 'm1.large'.", "UnsupportedConfiguration", cloud.Other},
	{"The architecture 'arm64' of the specified instance type does not match the architecture 'x86_64' of the specified AMI", "UnsupportedConfiguration", cloud.Other},
	{"The security group 'sg-0abc' does not exist.", "ResourceNotFound", cloud.Other},
	{"The AMI ID ami-0abc does not exist.", "ResourceNotFound", cloud.Other},
	{"AMI ami-0abc is pending, and cannot be run.", "ImageUnavailable", cloud.Other},
	{"AMI 'ami-0abc' is disabled, and cannot be run.", "ImageUnavailable", cloud.Other},
	{"Invalid device name upload.", "InvalidParameterValue", cloud.Other},
	{"Value (scratch) for parameter virtualName is invalid.", "InvalidParameterValue", cloud.Other},
	{"Client.InternalError: Client error on launch.", "InternalError", cloud.Other},
	{"You are not authorized to perform this operation", "UnauthorizedOperation", cloud.Other},
	{"Cannot find Load Balancer web. Validating load balancer configuration failed.", "InvalidLoadBalancer", cloud.Other},
	{"There is no ACTIVE Load Balancer named web. Updating load balancer configuration failed.", "InvalidLoadBalancer", cloud.Other},
	{"EC2 instance i-0abc is not in VPC. Updating load balancer configuration failed.", "InvalidLoadBalancer", cloud.Other},
	// EC2's own codes for a shortage, which a mixed policy passes on.
	{"Could not launch On-Demand Instances. InsufficientCapacityOnHost - no room.", "InsufficientCapacityOnHost", cloud.OutOfResources},
	{"Termination Reason: Server.InsufficientVolumeCapacity", "InsufficientVolumeCapacity", cloud.OutOfResources},
	{"Could not launch Spot Instances. BrandNewCode - who knows", "LaunchFailed", cloud.Other},
}

func TestClassify(t *testing.T) {
	for _, c := range classified {
		if code, class := classify(c.message); code != c.code || class != c.class {
			t.Errorf("%q: got %s of class %d, want %s of class %d", c.message, code, class, c.code, c.class)
		}
	}
}

func TestTheDescriptionStandsInForAMissingMessage(t *testing.T) {
	started, description := time.Unix(100, 5), "Launching a new EC2 instance: i-0abc.  Status Reason: Insufficient capacity."
	ended := started.Truncate(time.Second)
	l, _ := parseLaunch(&types.Activity{Description: &description, StatusCode: "Cancelled", StartTime: &started, EndTime: &ended})
	if l.instanceID != "i-0abc" || !l.ended.Equal(started) || l.failure == nil || l.failure.Message != "Insufficient capacity." {
		t.Errorf("got %+v with %v", l, l.failure)
	}
}

func FuzzActivity(f *testing.F) {
	for _, c := range classified {
		f.Add("Launching a new EC2 instance: i-0abc.  Status Reason: "+c.message, c.message, "Failed")
	}
	f.Add("Launching a new EC2 instance into warm pool: i-1", "", "InProgress")
	f.Add("Launching a new EC2 instance", "\xff", "Cancelled")
	f.Fuzz(func(t *testing.T, description, message, status string) {
		started := time.Unix(100, 0)
		l, ok := parseLaunch(&types.Activity{
			Description: &description, StatusMessage: &message, StatusCode: types.ScalingActivityStatusCode(status), StartTime: &started,
		})
		if failed := ok && (status == "Failed" || status == "Cancelled"); failed != (l.failure != nil) {
			t.Fatalf("the status %q gave the failure %v", status, l.failure)
		}
		if l.instanceID != "" && instanceID(providerID("zone", l.instanceID)) != l.instanceID {
			t.Errorf("%q is no instance's ID", l.instanceID)
		}
		if failure := l.failure; failure != nil {
			known := failure.Code == unknownCause || slices.ContainsFunc(causes, func(c cause) bool { return c.code == failure.Code })
			if !known || failure.Message == "" || len(failure.Message) > awsapi.MaxText || !utf8.ValidString(failure.Message) {
				t.Errorf("got %+v", failure)
			}
		}
	})
}
