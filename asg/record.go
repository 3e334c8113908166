package asg

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

const (
	// recordLag is a guess on the safe side at how late an activity can be listed.
	recordLag = 5 * time.Minute
	// Groups that are read one by one share maxRecords, and take groupPause each, so that
	// most of the call budget is left to the polls.
	maxRecords = 3000
	groupPause = 500 * time.Millisecond
	// maxCause holds the part of an activity's cause that names the change of size.
	maxCause = 240
)

var _ cloud.Historian = (*backend)(nil)

// History implements cloud.Historian. One listing of the region serves all groups, unless
// the region has more activities than a listing may read, or than AWS can list in time.
func (b *backend) History(ctx context.Context, ids []string, since, now time.Time) (cloud.History, error) {
	all := recorder{ids: ids, since: since, room: maxRecords, History: cloud.History{Resume: now.Add(-recordLag)}}
	wide, cancel := context.WithTimeout(ctx, forListing.timeout)
	defer cancel()
	if complete, err := all.read(wide, b, nil); complete && err == nil || awsapi.IsPermanent(err) {
		return all.History, err
	}
	all.Records = nil
	for _, id := range ids {
		all.room = max(1, maxRecords/len(ids))
		if _, err := all.read(ctx, b, &id); err != nil {
			return cloud.History{}, groupError(id, err)
		}
		if err := wait.Sleep(ctx, groupPause); err != nil {
			return cloud.History{}, err
		}
	}
	return all.History, nil
}

// Recognizes implements cloud.Historian.
func (*backend) Recognizes(failure cloud.Failure) bool { return failure.Code != unknownCause }

// recorder gathers the activities of some groups.
type recorder struct {
	cloud.History
	ids   []string
	since time.Time
	// room is how many more records the listing under way may add.
	room int
}

func (r *recorder) read(ctx context.Context, b *backend, group *string) (complete bool, err error) {
	if err := b.patient(ctx); err != nil {
		return false, err
	}
	input := &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: group, Filters: []types.Filter{
		{Name: aws.String("StartTimeLowerBound"), Values: []string{r.since.UTC().Format(time.RFC3339)}},
	}}
	return b.scanActivities(ctx, input, r.add)
}

func (r *recorder) add(a *types.Activity) (enough bool) {
	if r.room == 0 || isPast(a, r.since) {
		return true
	}
	i := slices.Index(r.ids, aws.ToString(a.AutoScalingGroupName))
	if i < 0 || a.StartTime == nil {
		return false
	}
	// Activities are filtered by their start, and one that runs may still fail.
	if !isFinished(a) {
		r.Resume = clock.Earlier(r.Resume, *a.StartTime)
	}
	if record, worthKeeping := recordOf(a); worthKeeping {
		record.Group = r.ids[i]
		r.Records, r.room = append(r.Records, record), r.room-1
	}
	return false
}

func recordOf(a *types.Activity) (r cloud.Record, worthKeeping bool) {
	description := text.Clip(aws.ToString(a.Description), awsapi.MaxText)
	r = cloud.Record{ID: text.Clip(aws.ToString(a.ActivityId), awsapi.MaxText), At: *a.StartTime, Text: description}
	if cause := aws.ToString(a.Cause); cause != "" {
		r.Text += ". " + text.Clip(cause, maxCause)
	}
	r.Machine, _ = parseDeparture(a)
	switch l, isLaunch := parseLaunch(a); {
	case !slices.Contains(a.StatusCode.Values(), a.StatusCode):
		// It gets a record of its own once it has finished.
		r.ID, r.Kind = r.ID+" "+text.Clip(string(a.StatusCode), maxCause), cloud.RecordUnexpected
		r.Text = fmt.Sprintf("an activity has the unknown status %.60q, and is taken to be running", a.StatusCode)
	case !isFinished(a):
		return r, false
	case l.failure != nil:
		r.Kind, r.Machine, r.Failure, r.Text = cloud.RecordFailure, l.instanceID, l.failure, ""
	case isLaunch:
		r.Kind, r.Machine = cloud.RecordLaunch, l.instanceID
	case a.StatusCode == types.ScalingActivityStatusCodeSuccessful:
	case strings.HasPrefix(description, "Terminating"), text.ContainsAny(description+aws.ToString(a.StatusMessage), "warm pool", "protected from scale-in"):
		r.Text = string(a.StatusCode) + ": " + r.Text
	default:
		r.Kind, r.Text = cloud.RecordUnexpected, fmt.Sprintf("an activity of an unknown kind failed, and is not taken for a launch: %q", description)
	}
	return r, true
}
