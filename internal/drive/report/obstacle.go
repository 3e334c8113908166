package report

import (
	"strings"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// Obstacle is why a group cannot grow, as the status and the metrics spell it. It is empty if it can.
type Obstacle string

// The obstacles.
const (
	LeftOut      Obstacle = "left-out"
	OtherCluster Obstacle = "other-cluster"
	Paused       Obstacle = "paused"
	Suspended    Obstacle = "suspended"
	Denied       Obstacle = "denied"
	SourceDown   Obstacle = "source-down"
	NoTemplate   Obstacle = "no-template"
	AtMaximum    Obstacle = "at-maximum"
	BackedOff    Obstacle = "backed-off"
	// These two are the autoscaler's judgement of the group's Nodes, and of all Nodes.
	Unhealthy        Obstacle = "unhealthy"
	ClusterUnhealthy Obstacle = "cluster-unhealthy"
)

// Finding puts the obstacle in words. It is a warning if nobody is likely to have wanted it.
func (o Obstacle) Finding() cloud.Finding {
	severity, why, remedy := cloud.Warning, string(o), ""
	switch o {
	case OtherCluster:
		why, remedy = "it is taken for another cluster's", "narrow discovery, or tag the group scaleshim-owned=true if it is this cluster's"
	case Paused:
		severity, why, remedy = cloud.Info, "it is paused", "remove the tag "+cloud.PauseTag
	case Suspended:
		why, remedy = "the cloud launches nothing in it", "resume its Launch process, unless the group is being deleted"
	case Denied:
		why, remedy = "the cloud denied the last increase or read", "grant the permission that scaleshim status names"
	case SourceDown:
		why, remedy = "its source cannot be read", "fix the cause that scaleshim status shows for the source"
	case NoTemplate:
		why, remedy = "it has no running machine and no node template", "grant what the lookup needs, or add resource tags"
	case AtMaximum:
		severity, why = cloud.Info, "it is at its maximum size"
	case Unhealthy:
		why, remedy = "the autoscaler finds too few of its Nodes ready", "repair or delete the others"
	case ClusterUnhealthy:
		why, remedy = "the autoscaler finds too few of the cluster's Nodes ready", "repair or delete the others"
	case BackedOff:
		why, remedy = "the autoscaler is backed off after a failure", "fix the cause that scaleshim status shows"
	}
	return cloud.Finding{Severity: severity, Problem: "the group cannot grow: " + why, Remedy: remedy}
}

// Cause sorts failures by what would end them.
type Cause string

// A StockOut may pass. The others need a person.
const (
	StockOut Cause = "stock-out"
	Quota    Cause = "quota"
	Fault    Cause = "fault"
)

// CauseOf goes by the words in the code, since both clouds class a quota with a stock-out.
func CauseOf(f *cloud.Failure) Cause {
	switch {
	case f.Class != cloud.OutOfResources:
		return Fault
	case text.ContainsAny(strings.ToLower(f.Code), "quota", "limit", "countexceeded", "subnet", "notallowed"):
		return Quota
	}
	return StockOut
}

// ForTenants describes a failure without the cloud's message, which can hold account details.
func ForTenants(f *cloud.Failure) string {
	words := "machines fail to launch, and the cluster's operator can see why"
	switch cause := CauseOf(f); {
	case f.Code == cloud.LaunchTimeout:
		words = "the cloud gave no machine in time"
	case f.Code == cloud.RegistrationTimeout:
		words = "a machine started, and did not join the cluster"
	case f.Code == cloud.NodeNotUsable:
		words = "a Node joined, and did not become ready or offer its device"
	case f.Code == cloud.CapacityWithdrawn || f.Code == cloud.MachinesLost:
		words = "machines were taken away before they joined"
	case f.Code == cloud.LaunchSuspended:
		words = "launches are suspended in the group"
	case f.Code == cloud.PermissionDenied:
		words = "the autoscaler lacks a permission in the cloud"
	case cause == StockOut:
		words = "the cloud is out of this capacity"
	case cause == Quota:
		words = "a quota or a limit is used up"
	}
	return plain(f.Code) + " (" + words + ")"
}

// plain keeps out a code that is more than a word.
func plain(code string) string {
	if !plainCode.MatchString(code) {
		return otherCode
	}
	return code
}
