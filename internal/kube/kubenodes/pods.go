package kubenodes

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

const (
	// EventReason is the reason of the events that Pods writes.
	EventReason = "NodeGroupFailed"
	// The autoscaler writes its own events in the background, and those on a backoff a loop later. So a
	// notice gets a few looks. They are spaced, since a listing of events is costly for the API server.
	firstLook = 2 * timers.Moment
	lookEvery = timers.Loop / 2
	looks     = 3
	// maxEvents for one look fit in the recorder's queue.
	maxEvents = 500
)

// Pods is a cloud.Pods. It finds the pods that wait for a group by the autoscaler's events, and watches nothing.
type Pods struct {
	client *Client
	wake   wait.Signal

	mu sync.Mutex
	// notices has the latest of each group, until it has had its looks.
	notices map[string]*notice
}

// notice belongs to Run.
type notice struct {
	cloud.Notice
	looks int
	told  map[types.UID]bool
}

// Pods opens no connection until it is run or checked.
func (c *Client) Pods() *Pods {
	return &Pods{client: c, wake: wait.NewSignal(), notices: make(map[string]*notice)}
}

// Tell implements cloud.Pods.
func (p *Pods) Tell(n cloud.Notice) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notices[n.Group] = &notice{Notice: n, told: make(map[types.UID]bool)}
	p.wake.Send()
}

// Check implements cloud.Pods.
func (p *Pods) Check(ctx context.Context) error {
	for _, need := range [][2]string{{"list", "pods"}, {"list", "events"}, {"create", "events"}, {"patch", "events"}} {
		switch allowed, err := p.client.allows(ctx, need[0], need[1]); {
		case err != nil:
			return err
		case !allowed:
			return fmt.Errorf("%w: Kubernetes does not let scaleshim %s %s", cloud.ErrDenied, need[0], need[1])
		}
	}
	return nil
}

// Run implements cloud.Pods. After an error it checks its access, until that has come back.
func (p *Pods) Run(ctx context.Context, report func(error)) {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(eventSink{ctx, p.client})
	recorder := broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: "scaleshim"})
	for err := p.Check(ctx); ctx.Err() == nil; {
		report(err)
		if err == nil {
			select {
			case <-ctx.Done():
			case <-p.wake:
			}
		}
		pause := firstLook
		if err != nil {
			pause = timers.Loop
		}
		_ = wait.Sleep(ctx, pause)
		due := p.takeDue()
		if err != nil {
			err = p.Check(ctx)
		}
		if err == nil && len(due) > 0 {
			if err = p.look(ctx, recorder, due); err == nil {
				_ = wait.Sleep(ctx, lookEvery-firstLook)
			}
		}
	}
}

func (p *Pods) takeDue() []*notice {
	p.mu.Lock()
	defer p.mu.Unlock()
	due := slices.Collect(maps.Values(p.notices))
	for _, n := range due {
		if n.looks++; n.looks == looks {
			delete(p.notices, n.Group)
		} else {
			p.wake.Send()
		}
	}
	return due
}

// waiter is a pod without a Node, and what the autoscaler has said to it.
type waiter struct {
	pod corev1.ObjectReference
	// triggered has the messages of its scale-ups. skipped says that a backoff has kept it from one.
	triggered string
	skipped   bool
}

func (p *Pods) look(ctx context.Context, recorder record.EventRecorder, due []*notice) error {
	waiters, err := p.client.waiters(ctx)
	room := maxEvents
	for _, n := range due {
		// Such as: pod triggered scale-up: [{spot-a 0->2 (max: 10)} {spot-b 1->2 (max: 10)}]
		named := regexp.MustCompile(`[\[ ]\{` + regexp.QuoteMeta(strings.ToValidUTF8(n.Group, "")) + ` \d+->\d+ \(max: `)
		for uid, w := range waiters {
			switch {
			case n.told[uid] || room == 0:
				continue
			case named.MatchString(w.triggered):
				recorder.Eventf(&w.pod, corev1.EventTypeWarning, EventReason, "node group %s could not deliver: %s", n.Group, n.Reason)
			case w.skipped && (n.Refused || w.triggered != ""):
				// The autoscaler names no group after a refusal, and only a pod's first in five minutes.
				recorder.Eventf(&w.pod, corev1.EventTypeWarning, EventReason, "node group %s is in backoff, since it could not deliver: %s", n.Group, n.Reason)
			default:
				continue
			}
			n.told[uid], room = true, room-1
		}
	}
	return err
}
