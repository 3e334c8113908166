package mirror_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/scaleshim/scaleshim/internal/drive/mirror"
)

const (
	ready         = "status: {conditions: [{type: Ready, status: 'True'}]}\n"
	unschedulable = "status: {conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}\n"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return &value
}

func TestReadyIsWhatTheAutoscalerCallsReady(t *testing.T) {
	for node, want := range map[string]string{
		ready: "",
		"{}":  "is NotReady",
		"status: {conditions: [{type: Ready, status: Unknown}]}":                                            "is NotReady",
		"status: {conditions: [{type: Ready, status: 'True'}, {type: NetworkUnavailable, status: 'True'}]}": "has the condition NetworkUnavailable",
		ready + "spec: {taints: [{key: node.kubernetes.io/not-ready}]}":                                     "has the taint node.kubernetes.io/not-ready",
		ready + "spec: {taints: [{key: startup-taint.cluster-autoscaler.kubernetes.io/cni}]}":               "has the taint startup-taint.cluster-autoscaler.kubernetes.io/cni",
		ready + "spec: {unschedulable: true, taints: [{key: dedicated}]}":                                   "",
	} {
		if got := mirror.TrimNode(parse[corev1.Node](t, node)).NotReady; got != want {
			t.Errorf("%s: got %q, want %q", node, got, want)
		}
	}
}

func TestATrimmedNodeKeepsWhatATemplateNeeds(t *testing.T) {
	node := parse[corev1.Node](t, `
metadata: {name: a, creationTimestamp: "2030-01-01T00:00:00Z", labels: {pool: gpu, empty: ""}}
spec: {providerID: "aws:///z/i-1", taints: [{key: gpu, effect: NoSchedule}]}
status: {capacity: {cpu: 4}, allocatable: {cpu: 3920m, memory: 15000000Ki}}`)
	if diff := cmp.Diff(node, mirror.TrimNode(node).Object()); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyAPodThatTheAutoscalerBuysForIsPending(t *testing.T) {
	for pod, want := range map[string]bool{
		unschedulable:                           true,
		unschedulable + "spec: {priority: -10}": true,
		unschedulable + "spec: {priority: -11}": false,
		unschedulable + "metadata: {deletionTimestamp: '2030-01-01T00:00:00Z'}": false,
		"{}": false,
		"spec: {schedulingGates: [{name: queue}]}": false,
		"status: {nominatedNodeName: a, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}": false,
	} {
		m := mirror.New()
		m.SetPod(mirror.TrimPod(parse[corev1.Pod](t, pod)))
		if got := len(m.Pending()) > 0; got != want {
			t.Errorf("%s: pending is %t", pod, got)
		}
	}
}

func TestCrowdsFollowThePods(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	m := mirror.New()
	pools := map[string]int{}
	for range 500 {
		name, pool := fmt.Sprint("pod-", random.IntN(8)), random.IntN(3)
		object := fmt.Sprintf("metadata: {name: %s}\nspec: {nodeSelector: {pool: '%d'}}\n", name, pool)
		delete(pools, name)
		switch random.IntN(4) {
		case 0:
			m.DeletePod("", name)
		case 1:
			m.SetPod(mirror.TrimPod(parse[corev1.Pod](t, object)))
		default:
			m.SetPod(mirror.TrimPod(parse[corev1.Pod](t, object+unschedulable)))
			pools[name] = pool
		}
		want := map[int]int{}
		for _, pool := range pools {
			want[pool]++
		}
		count := 0
		for _, crowd := range m.Pending() {
			count += crowd.Count
		}
		fitting := m.PendingFor([]*corev1.Node{parse[corev1.Node](t, "metadata: {labels: {pool: '0'}}")})
		if count != len(pools) || len(m.Pending()) != len(want) || len(fitting) != want[0] {
			t.Fatalf("%d pods in %d crowds, of which %d fit pool 0; want %v", count, len(m.Pending()), len(fitting), want)
		}
	}
}

func TestAPodIsNewOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, first := mirror.New(), time.Now()
		for range 2 {
			m.SetPod(mirror.TrimPod(parse[corev1.Pod](t, unschedulable)))
			time.Sleep(time.Second)
		}
		if !m.PendingAt().Equal(first) {
			t.Error("the scheduler's next attempt has made the pod new again")
		}
	})
}

func TestADRADriverOffersItsOwnDevices(t *testing.T) {
	for driver, want := range map[string][2]bool{"gpu.nvidia.com": {true, false}, "neuron.aws.com": {false, true}, "dra.net": {}} {
		m, node := mirror.New(), &mirror.Node{Name: "a"}
		slice := mirror.Slice{Name: "slice", Node: "a", Driver: driver}
		m.SetSlice(slice)
		if got := [2]bool{m.Offers(node, "nvidia.com/gpu"), m.Offers(node, "aws.amazon.com/neuron")}; got != want {
			t.Errorf("%s: got %v, want %v", driver, got, want)
		}
		if m.DeleteSlice(slice); m.Offers(node, "nvidia.com/gpu") {
			t.Errorf("%s: the GPU outlasts its slice", driver)
		}
	}
}

func TestTheEstimateOfHealthLeavesOutStartingNodes(t *testing.T) {
	m, now := mirror.New(), time.Now()
	for i := range 8 {
		m.SetNode(&mirror.Node{Name: fmt.Sprint(i), NotReady: "is NotReady", Created: now.Add(-time.Duration(i) * 4 * time.Minute)})
	}
	if got, want := m.EstimateHealth(now), (mirror.Health{Halted: true, Nodes: 8, Unready: 4}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if m.DeleteNode("7"); m.EstimateHealth(now).Halted {
		t.Error("three unready Nodes halt the autoscaler")
	}
}
