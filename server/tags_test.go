package server_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/proto/debug"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
)

// edited is a backend whose group "a" has the tags and the shape that a test sets.
type edited struct {
	cloud.Backend
	mu       sync.Mutex
	tags     []cloud.Tag
	key      blueprintKey
	shape    cloud.Shape
	shapeErr error
}

func (e *edited) edit(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
}

func (e *edited) List(ctx context.Context) ([]cloud.Reading, error) {
	readings, err := e.Backend.List(ctx)
	readings = slices.Clone(readings)
	if i := slices.IndexFunc(readings, func(r cloud.Reading) bool { return r.Group.ID == "a" }); i >= 0 {
		e.edit(func() { readings[i].Group.Tags, readings[i].Group.Blueprint = e.tags, e.key })
	}
	return readings, err
}

func (e *edited) Shape(ctx context.Context, group cloud.Group) (shape cloud.Shape, err error) {
	if group.ID != "a" {
		return e.Backend.Shape(ctx, group)
	}
	e.edit(func() { shape, err = e.shape, e.shapeErr })
	return shape, err
}

func cpus(n int64) cloud.Shape { return cloud.Shape{CPUs: n, MemoryBytes: 1 << 30} }

func (h *harness) wantCPUs(want int64) {
	h.t.Helper()
	reply := must(h.NodeGroupTemplateNodeInfo(h.t.Context(), &pb.NodeGroupTemplateNodeInfoRequest{Id: "a"}))(h.t)
	var node corev1.Node
	if err := node.Unmarshal(reply.GetNodeBytes()); err != nil || node.Status.Capacity.Cpu().Value() != want {
		h.t.Errorf("the template has %v CPUs (%v), want %d", node.Status.Capacity.Cpu(), err, want)
	}
}

func TestATemplateFollowsChangesAndSurvivesAFailedLookup(t *testing.T) {
	on(t, "aws", func(_ *testing.T, h *harness) {
		backend := &edited{Backend: h.backend(), shape: cpus(1)}
		h.startWith(backend, server.Options{})
		refresh := backend.Traits().ListEvery + time.Second
		for _, c := range []struct {
			change func()
			within time.Duration
			want   int64
		}{
			{func() { backend.shape, backend.key = cpus(2), "another size" }, refresh, 2},
			{func() { backend.shape = cpus(3) }, 10 * time.Minute, 3},
			{func() { backend.shape, backend.shapeErr = cloud.Shape{}, cloud.ErrDenied }, time.Hour, 3},
			{func() { backend.tags = []cloud.Tag{{Kind: cloud.ResourceTag, Key: "cpu", Value: "4"}} }, refresh, 4},
		} {
			backend.edit(c.change)
			time.Sleep(c.within)
			h.wantCPUs(c.want)
		}
	})
}

func TestAMissingPermissionFailsOneTemplateUnlessTagsStandIn(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		backend := &edited{Backend: h.backend(), shapeErr: fmt.Errorf("%w: grant ec2:DescribeInstanceTypes", cloud.ErrDenied)}
		h.startWith(backend, server.Options{})
		_, err := h.NodeGroupTemplateNodeInfo(t.Context(), &pb.NodeGroupTemplateNodeInfoRequest{Id: "a"})
		wantStatus(t, err, codes.Unimplemented, "ec2:DescribeInstanceTypes")
		must(h.NodeGroupTemplateNodeInfo(t.Context(), &pb.NodeGroupTemplateNodeInfoRequest{Id: "b"}))(t)

		backend.edit(func() {
			backend.tags = []cloud.Tag{{Kind: cloud.ResourceTag, Key: "cpu", Value: "4"}, {Kind: cloud.ResourceTag, Key: "memory", Value: "1Gi"}}
		})
		time.Sleep(2 * time.Minute)
		h.wantCPUs(4)
	})
}

func TestAFindingIsLoggedOnceAndKeptForTheStatus(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		backend := &edited{Backend: h.backend(), shape: cpus(1), tags: []cloud.Tag{{Kind: cloud.TaintTag, Key: "k", Value: "v", Source: "the-tag"}}}
		h.startWith(backend, server.Options{})
		for attempt := range 30 {
			backend.edit(func() { backend.shapeErr = fmt.Errorf("request %d failed", attempt) })
			time.Sleep(time.Minute)
		}
		for _, problem := range []string{"the-tag", "its lookup fails"} {
			if n := strings.Count(h.log.String(), problem); n != 1 {
				t.Errorf("%q is logged %d times", problem, n)
			}
			wantText(t, must(h.Status(t.Context(), &debug.StatusRequest{Id: "a"}))(t).String(), problem)
		}
	})
}

func TestOptionsAreSentOnlyForAGroupThatNeedsThem(t *testing.T) {
	option := func(name, value string) []cloud.Tag {
		return []cloud.Tag{{Kind: cloud.OptionTag, Key: name, Value: value}}
	}
	legacy := func(d time.Duration) *pb.LegacyDuration { return &pb.LegacyDuration{Duration: int64(d)} }
	generations := map[string]*pb.NodeGroupAutoscalingOptions{
		"old": {ScaleDownUtilizationThreshold: 0.5, ScaleDownUnreadyTime: legacy(time.Hour), MaxNodeProvisionTime: legacy(15 * time.Minute)},
		"new": {ScaleDownUtilizationThreshold: 0.5, ScaleDownUnreadyDuration: durationpb.New(time.Hour), MaxNodeProvisionDuration: durationpb.New(15 * time.Minute)},
	}
	for name, c := range map[string]struct {
		tags   []cloud.Tag
		ignore bool
		want   *pb.NodeGroupAutoscalingOptions
	}{
		"no tag":                   {},
		"a shorter provision time": {tags: option("maxnodeprovisiontime", "5m")},
		"an ignored tag":           {tags: option("scaledownunneededtime", "1m"), ignore: true},
		"a tag": {tags: option("scaledownunneededtime", "1m"), want: &pb.NodeGroupAutoscalingOptions{
			ScaleDownUtilizationThreshold: 0.5,
			ScaleDownUnneededTime:         legacy(time.Minute), ScaleDownUnneededDuration: durationpb.New(time.Minute),
			ScaleDownUnreadyTime: legacy(time.Hour), ScaleDownUnreadyDuration: durationpb.New(time.Hour),
			MaxNodeProvisionTime: legacy(15 * time.Minute), MaxNodeProvisionDuration: durationpb.New(15 * time.Minute),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, "aws", func(t *testing.T, h *harness) {
				h.startWith(&edited{Backend: h.backend(), shape: cpus(1), tags: c.tags}, server.Options{IgnoreOptionTags: c.ignore})
				for generation, defaults := range generations {
					reply := must(h.NodeGroupGetOptions(t.Context(), &pb.NodeGroupAutoscalingOptionsRequest{Id: "a", Defaults: defaults}))(t)
					if diff := cmp.Diff(c.want, reply.GetNodeGroupAutoscalingOptions(), protocmp.Transform()); diff != "" {
						t.Errorf("%s generation: %s", generation, diff)
					}
				}
			})
		})
	}
}

func TestTagsStandInForAFailingLookupOnlyAfterAWait(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		backend := &edited{Backend: h.backend(), shape: cpus(1), shapeErr: errors.New("no route to host")}
		h.startWith(backend, server.Options{})
		_, err := h.NodeGroupTemplateNodeInfo(t.Context(), &pb.NodeGroupTemplateNodeInfoRequest{Id: "a"})
		wantStatus(t, err, codes.Unimplemented, "no route to host")
		time.Sleep(20 * time.Second)
		h.wantCPUs(1)
		wantText(t, must(h.Status(t.Context(), &debug.StatusRequest{Id: "a"}))(t).String(), "no route to host")

		backend.edit(func() { backend.shape, backend.shapeErr = cpus(2), nil })
		time.Sleep(time.Minute)
		h.wantCPUs(2)
	})
}

func TestAPassingFailureDoesNotReplaceWhatADeniedLookupLearned(t *testing.T) {
	on(t, "aws", func(_ *testing.T, h *harness) {
		backend := &edited{Backend: h.backend(), shape: cpus(2), shapeErr: cloud.ErrDenied}
		h.startWith(backend, server.Options{})
		backend.edit(func() { backend.shape, backend.shapeErr = cpus(1), cloud.ErrThrottled })
		time.Sleep(time.Hour)
		h.wantCPUs(2)
	})
}

// An autoscaler asks for a template any number of times in a loop, and uses one answer.
func TestEachLoopIsOfferedTheNextZone(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		shape := cpus(1)
		shape.Zone, shape.OtherZones = "1", []cloud.Zone{{Name: "2"}, {Name: "3"}}
		h.startWith(&edited{Backend: h.backend(), shape: shape}, server.Options{})
		zone := func() string {
			var node corev1.Node
			if err := node.Unmarshal(must(h.NodeGroupTemplateNodeInfo(t.Context(), &pb.NodeGroupTemplateNodeInfoRequest{Id: "a"}))(t).GetNodeBytes()); err != nil {
				t.Fatal(err)
			}
			return node.Labels[corev1.LabelTopologyZone]
		}
		var offered string
		for range 6 {
			wantStatus(t, h.refresh(), codes.OK, "")
			first := zone()
			if second, third := zone(), zone(); second != first || third != first {
				t.Errorf("one loop was offered %s, %s and %s", first, second, third)
			}
			offered += first
		}
		if !strings.Contains("123123123", offered) {
			t.Errorf("six loops were offered the zones %s", offered)
		}
	})
}

type blueprintKey string

func (k blueprintKey) Key() string { return string(k) }
