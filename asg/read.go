package asg

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/cloud"
)

// pageSize is the most groups or activities that one call can name or return.
const pageSize = 100

// List implements cloud.Backend.
func (b *backend) List(ctx context.Context) ([]cloud.Reading, error) {
	began := time.Now()
	readings, err := b.describeAll(ctx)
	if err != nil {
		return nil, err
	}
	groups, dating := readable(readings), forDates.after(ctx, time.Since(began))
	b.histories.prune(groups)
	unread := filter(groups, func(g *cloud.Group) bool {
		return b.histories.noteDescription(g) || isShort(g) && !b.histories.recentlyPolled(g.ID)
	})
	if len(groups) > 0 && !b.swept.Swap(true) && b.sweepHistories(ctx, groups, dating) {
		unread = nil
	}
	b.readHistories(ctx, unread, forListing)
	b.histories.annotate(groups)
	return readings, nil
}

// Read implements cloud.Backend.
func (b *backend) Read(ctx context.Context, purpose cloud.Purpose, ids []string) []cloud.Reading {
	admit := b.urgent
	if purpose == cloud.Poll || purpose == cloud.Shrink {
		admit = b.patient
	}
	began := time.Now()
	readings := b.describeNamed(ctx, admit, ids)
	groups, describing := readable(readings), time.Since(began)
	// The activities come last, so that a launch which the description missed shows in them.
	switch purpose {
	case cloud.Check:
	case cloud.Poll:
		changing := filter(groups, func(g *cloud.Group) bool {
			return b.histories.noteDescription(g) || gap(g) != 0 || b.histories.undated(g)
		})
		for i, h := range b.readHistories(ctx, changing, forPoll) {
			changing[i].LaunchesUnread = h.unread()
		}
	default:
		for i, h := range b.readHistories(ctx, groups, forWrite.after(ctx, describing)) {
			b.histories.noteDescription(groups[i])
			groups[i].LaunchesUnread = h.unread()
		}
	}
	b.histories.annotate(groups)
	return readings
}

// describeAll describes the groups that are discovered or named.
func (b *backend) describeAll(ctx context.Context) ([]cloud.Reading, error) {
	var readings []cloud.Reading
	if len(b.discovery) > 0 {
		var err error
		if readings, err = b.describe(ctx, b.patient, nil); err != nil {
			return nil, fmt.Errorf("discovering groups by %s: %w", b.discovery, err)
		}
	}
	var names []string
	for _, spec := range b.named {
		if indexOf(readings, spec.Name) < 0 {
			names = append(names, spec.Name)
		}
	}
	return append(readings, b.describeNamed(ctx, b.patient, names)...), nil
}

// describeNamed returns one reading for each name, in order.
func (b *backend) describeNamed(ctx context.Context, admit awsapi.Gate, names []string) []cloud.Reading {
	readings := make([]cloud.Reading, 0, len(names))
	for batch := range slices.Chunk(names, pageSize) {
		found, err := b.describe(ctx, admit, batch)
		if err == nil {
			err = fmt.Errorf("%w in %s: check the name and the region", cloud.ErrNotFound, b.api.Region)
		}
		for _, name := range batch {
			if i := indexOf(found, name); i >= 0 {
				readings = append(readings, found[i])
			} else {
				readings = append(readings, failedReading(name, err))
			}
		}
	}
	return readings
}

// describe reads the named groups, or without names those that discovery matches.
// With an error it returns the pages that came before it.
func (b *backend) describe(ctx context.Context, admit awsapi.Gate, names []string) ([]cloud.Reading, error) {
	input := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: names, MaxRecords: aws.Int32(pageSize)}
	if len(names) == 0 {
		input.Filters = b.discovery.filters()
	}
	var readings []cloud.Reading
	seen := map[string]bool{} // Pages can overlap while groups come and go.
	listing := autoscaling.NewDescribeAutoScalingGroupsPaginator(b.api.AutoScaling, input)
	token := func(page *autoscaling.DescribeAutoScalingGroupsOutput) *string { return page.NextToken }
	for page, err := range awsapi.Pages(ctx, awsapi.DescribeGroups, b.budget, admit, listing, token) {
		if err != nil {
			return readings, err
		}
		if page.AutoScalingGroups == nil {
			return readings, awsapi.NoResult(awsapi.DescribeGroups)
		}
		now, _ := awsmiddleware.GetServerTime(page.ResultMetadata)
		for i := range page.AutoScalingGroups {
			described := &page.AutoScalingGroups[i]
			name := aws.ToString(described.AutoScalingGroupName)
			if !seen[name] && (len(names) > 0 || b.discovery.matches(described.Tags)) {
				seen[name] = true
				readings = append(readings, b.convert(ctx, described, now))
			}
		}
	}
	return readings, nil
}

func failedReading(name string, err error) cloud.Reading {
	return cloud.Reading{Group: cloud.Group{ID: name}, Err: groupError(name, err)}
}

func groupError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("Auto Scaling group %q: %w", name, err) //nolint:staticcheck // It starts with a name.
}

func indexOf(readings []cloud.Reading, name string) int {
	return slices.IndexFunc(readings, func(r cloud.Reading) bool { return r.Group.ID == name })
}

// readable points into the readings that have no error.
func readable(readings []cloud.Reading) []*cloud.Group {
	var groups []*cloud.Group
	for i := range readings {
		if readings[i].Err == nil {
			groups = append(groups, &readings[i].Group)
		}
	}
	return groups
}

func filter(groups []*cloud.Group, keep func(*cloud.Group) bool) []*cloud.Group {
	return slices.DeleteFunc(slices.Clone(groups), func(g *cloud.Group) bool { return !keep(g) })
}
