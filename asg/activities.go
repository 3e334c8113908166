package asg

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/cloud"
)

const (
	// horizon is how far back machines are dated. It is well past any provision
	// time in use, and past AWS's longest pause between failing launches.
	horizon = time.Hour
	// maxPages bounds one read of activities.
	maxPages = 10
	// historyBatch groups have their activities read at once.
	historyBatch = 10
	// timeForWrite is kept back from a deadline when a timeout is extended.
	timeForWrite = time.Second
)

// inquiry is how to read activities for some purpose.
type inquiry struct {
	urgent bool
	// dates asks for every launch within the horizon, if a machine has come since that was last done.
	dates   bool
	poll    bool
	timeout time.Duration
}

var (
	forListing = inquiry{timeout: 10 * time.Second}
	forPoll    = inquiry{poll: true, timeout: 10 * time.Second}
	// A long record must not delay readiness.
	forDates = inquiry{timeout: time.Second}
	// An increase adopts young machines, and must leave its RPC time for the write.
	forWrite = inquiry{urgent: true, dates: true, timeout: 2 * time.Second}
)

// after extends the timeout by as long as the groups took to describe, if the deadline has room.
// Where every call is slow, the activities would otherwise never be read.
func (q inquiry) after(ctx context.Context, describing time.Duration) inquiry {
	extended := q.timeout + describing
	if deadline, ok := ctx.Deadline(); ok {
		extended = min(extended, time.Until(deadline)-timeForWrite)
	}
	q.timeout = max(q.timeout, extended)
	return q
}

// readHistories reads the groups' activities into the cache, and returns what
// this very read found.
func (b *backend) readHistories(ctx context.Context, groups []*cloud.Group, q inquiry) []history {
	admit := b.patient
	if q.urgent {
		admit = b.urgent
	}
	histories := make([]history, len(groups))
	for from := 0; from < len(groups); from += historyBatch {
		batch := groups[from:min(from+historyBatch, len(groups))]
		// The whole batch is paid for first. Otherwise its first answer would grow
		// old while its last call waited for the budget.
		for i := range batch {
			histories[from+i].err = admit(ctx)
		}
		var running sync.WaitGroup
		for i, g := range batch {
			if h := &histories[from+i]; h.err == nil {
				running.Go(func() { *h = b.readHistory(ctx, g, q) })
			}
		}
		running.Wait()
	}
	return histories
}

func (b *backend) readHistory(ctx context.Context, g *cloud.Group, q inquiry) history {
	readCtx, cancel := context.WithTimeout(ctx, q.timeout)
	defer cancel()
	h := history{asked: time.Now(), polled: q.poll}
	input := &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &g.ID}
	enough, dates := false, (q.dates && b.histories.hasNewMachines(g)) || b.histories.undated(g)
	short := isShort(g)
	_, h.err = b.scanActivities(readCtx, input, func(a *types.Activity) bool {
		l, isLaunch := h.add(a)
		// Only a group that is short of machines needs its latest launch, however far back that is.
		hasLatest := !short || (isLaunch && !l.running() && !l.isExtra())
		enough = enough || isPast(a, cloudNow(g).Add(-horizon)) || (hasLatest && !dates)
		return enough
	})
	// A caller that gave up has learnt nothing about the group.
	if ctx.Err() == nil {
		b.histories.put(g.ID, h)
	}
	// The latest activities will do, since a busy group's may never all be read in time.
	if ctx.Err() == nil && !h.unread() {
		b.histories.markDated(g, dates && h.err == nil)
	}
	return h
}

// sweepHistories dates the machines that a new process finds, from the whole
// region's activities: a call for each group would hold readiness up. It reports
// whether it saw everything within the horizon. If it did not, a group is dated when its own activities are next read.
func (b *backend) sweepHistories(ctx context.Context, groups []*cloud.Group, q inquiry) bool {
	if !slices.ContainsFunc(groups, func(g *cloud.Group) bool { return g.Desired > 0 }) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, q.timeout)
	defer cancel()
	asked, since := time.Now(), cloudNow(groups[0]).Add(-horizon)
	input := &autoscaling.DescribeScalingActivitiesInput{Filters: []types.Filter{
		{Name: aws.String("StartTimeLowerBound"), Values: []string{since.UTC().Format(time.RFC3339)}},
	}}
	found := map[string]*history{}
	for _, g := range groups {
		found[g.ID] = &history{asked: asked}
	}
	b.budget.Spend()
	var swept time.Duration
	complete, _ := b.scanActivities(ctx, input, func(a *types.Activity) bool {
		if h := found[aws.ToString(a.AutoScalingGroupName)]; h != nil {
			h.add(a)
		}
		if isFinished(a) && a.StartTime != nil {
			swept = cloudNow(groups[0]).Sub(*a.StartTime)
		}
		return isPast(a, since)
	})
	for _, g := range groups {
		if h := found[g.ID]; h.launches != nil || h.departures != nil {
			b.histories.put(g.ID, *h)
		}
		b.histories.with(g.ID, func(h *cachedHistory) { h.dated, h.swept = h.dated || complete, swept })
	}
	return complete
}

// scanActivities visits activities, running ones first and then from the newest,
// up to the end of the page on which visit has seen enough. The first page has
// been paid for.
func (b *backend) scanActivities(
	ctx context.Context, input *autoscaling.DescribeScalingActivitiesInput, visit func(*types.Activity) (enough bool),
) (complete bool, err error) {
	input.MaxRecords = aws.Int32(pageSize)
	listing := autoscaling.NewDescribeScalingActivitiesPaginator(b.api.AutoScaling, input)
	token := func(page *autoscaling.DescribeScalingActivitiesOutput) *string { return page.NextToken }
	prepaid := func(context.Context) error { return nil }
	read := 0
	for page, err := range awsapi.Pages(ctx, awsapi.DescribeActivities, b.budget, prepaid, listing, token) {
		if err != nil {
			return false, err
		}
		if page.Activities == nil {
			return false, awsapi.NoResult(awsapi.DescribeActivities)
		}
		for i := range page.Activities {
			complete = visit(&page.Activities[i]) || complete
		}
		complete = complete || !listing.HasMorePages()
		if read++; complete || read == maxPages {
			break
		}
		b.budget.Spend()
	}
	return complete, nil
}

// isPast reports whether this activity and all that follow it are from before t.
func isPast(a *types.Activity, t time.Time) bool {
	return isFinished(a) && a.StartTime != nil && a.StartTime.Before(t)
}
