package asg

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/asg/internal/shape"
	"github.com/scaleshim/scaleshim/cloud"
)

const providerScheme = "aws:///"

func providerID(zone, instanceID string) string { return providerScheme + zone + "/" + instanceID }

// instanceID undoes providerID. It is empty for anything but an EC2 instance.
func instanceID(providerID string) string {
	rest, ours := strings.CutPrefix(providerID, providerScheme)
	_, id, _ := strings.Cut(rest, "/")
	if !ours || !strings.HasPrefix(id, "i-") || strings.Contains(id, "/") {
		return ""
	}
	return id
}

// machines sorts a group's instances into its members and the rest.
func machines(instances []types.Instance, weights weights) (members []cloud.Machine, others []cloud.Departure) {
	members = make([]cloud.Machine, 0, len(instances))
	for _, instance := range instances {
		id := providerID(aws.ToString(instance.AvailabilityZone), aws.ToString(instance.InstanceId))
		state, member := machineState(instance.LifecycleState)
		if !member {
			others = append(others, cloud.Departure{UID: aws.ToString(instance.InstanceId)})
			continue
		}
		members = append(members, cloud.Machine{
			ProviderID: id, UID: instanceID(id), State: state, Units: weights.of(instance),
			NodeName:    instanceID(id), // Other Nodes are named after the address: see Addresses.
			Unhealthy:   strings.EqualFold(aws.ToString(instance.HealthStatus), "Unhealthy"),
			Protected:   aws.ToBool(instance.ProtectedFromScaleIn),
			RefusesFlag: refusesFlag(instance.LifecycleState),

			LaunchedFrom: shape.LaunchedFrom(instance),
		})
	}
	return members, others
}

// refusesFlag is true where an instance can run pods and is not in service: under a launch hook, or while its
// root volume is replaced. One that is plainly Pending has not booted.
func refusesFlag(lifecycle types.LifecycleState) bool {
	state, _ := machineState(lifecycle)
	return state != cloud.Leaving && lifecycle != types.LifecycleStatePending && lifecycle != types.LifecycleStateInService
}

// machineState maps a lifecycle state. An instance that is parked or being taken
// out of the group is no member: it fills no place, and is not ours to delete.
func machineState(lifecycle types.LifecycleState) (state cloud.State, member bool) {
	phase, _, _ := strings.Cut(string(lifecycle), ":")
	switch phase {
	case "Pending":
		return cloud.Creating, true
	case "Terminating", "Terminated":
		return cloud.Leaving, true
	case "EnteringStandby", "Standby", "Detaching", "Detached", "Warmed":
		return 0, false
	}
	// Counting a state that we do not know keeps the size from being lowered past it.
	return cloud.Running, true
}
