package kubenodes

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// EventReason is the reason of the events that Pods writes.
const EventReason = "NodeGroupFailed"

// maxNotices can wait for Run. More are dropped, as client-go drops events that it cannot send.
const maxNotices = 1000

// Pods is a cloud.Pods.
type Pods struct {
	client  *Client
	notices chan cloud.Notice
}

// Pods opens no connection until it is run or checked.
func (c *Client) Pods() *Pods { return &Pods{client: c, notices: make(chan cloud.Notice, maxNotices)} }

// Tell implements cloud.Pods.
func (p *Pods) Tell(notice cloud.Notice) {
	select {
	case p.notices <- notice:
	default:
	}
}

// Check implements cloud.Pods.
func (p *Pods) Check(ctx context.Context) error {
	for _, verb := range []string{"create", "patch"} {
		switch allowed, err := p.client.allows(ctx, verb, "events"); {
		case err != nil:
			return err
		case !allowed:
			return fmt.Errorf("%w: Kubernetes does not let scaleshim %s events", cloud.ErrDenied, verb)
		}
	}
	return nil
}

// Run implements cloud.Pods. It checks its access at the start, after a refusal, and until the access is back.
func (p *Pods) Run(ctx context.Context, report func(error)) {
	refused := wait.NewSignal()
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(eventSink{ctx: ctx, client: p.client, refused: refused})
	recorder := broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: "scaleshim"})
	for err := p.Check(ctx); ctx.Err() == nil; err = p.Check(ctx) {
		report(err)
		if err == nil {
			p.recordUntil(ctx, recorder, refused)
			continue
		}
		_ = wait.Sleep(ctx, timers.Loop) // The loop's condition sees the same.
		for len(p.notices) > 0 {
			<-p.notices // It would be old news.
		}
	}
}

func (p *Pods) recordUntil(ctx context.Context, recorder record.EventRecorder, refused wait.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-refused:
			return
		case notice := <-p.notices:
			recordNotice(recorder, notice)
		}
	}
}

func recordNotice(recorder record.EventRecorder, notice cloud.Notice) {
	format := "node group %s could not deliver: %s"
	if notice.InBackoff {
		format = "node group %s is in backoff, since it could not deliver: %s"
	}
	for _, pod := range notice.Pods {
		reference := &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: types.UID(pod.UID)}
		recorder.Eventf(reference, corev1.EventTypeWarning, EventReason, format, notice.Group, notice.Reason)
	}
}
