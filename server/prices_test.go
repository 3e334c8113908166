package server_test

import (
	"math"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/scaleshim/scaleshim/internal/core/price"
	"github.com/scaleshim/scaleshim/proto/debug"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func (h *harness) nodePrice(node *pb.ExternalGrpcNode) float64 {
	h.t.Helper()
	return must(h.PricingNodePrice(h.t.Context(), &pb.PricingNodePriceRequest{Node: node}))(h.t).GetPrice()
}

func (h *harness) price(group string) float64 {
	h.t.Helper()
	return h.nodePrice(&pb.ExternalGrpcNode{Name: "template-node-for-" + group + "-8674665223082153551"})
}

func (h *harness) wantPriceStatus(group, source string, texts ...string) *debug.Price {
	h.t.Helper()
	status := must(h.Status(h.t.Context(), &debug.StatusRequest{Id: group}))(h.t).GetGroups()[0]
	if got := status.GetPrice(); got.GetSource() != source || got.GetHourly() != h.price(group) {
		h.t.Errorf("%s has the price %v, want %v from %s", group, got, h.price(group), source)
	}
	wantText(h.t, status.String(), texts...)
	return status.GetPrice()
}

func (h *harness) priceCalls() int {
	calls := h.cloud.Calls()
	return calls["GetProducts"] + calls["DescribeSpotPriceHistory"] + calls["ListRetailPrices"]
}

// breakPrices makes every lookup fail for two days, or lets them work again.
func (h *harness) breakPrices(broken bool) {
	switch cloud := h.cloud.(type) {
	case *rig.AWS:
		if cloud.Break(); broken {
			cloud.Break("GetProducts")
		}
	case *rig.Azure:
		if cloud.Throttle(0, "ListRetailPrices"); broken {
			cloud.Throttle(48*time.Hour, "ListRetailPrices")
		}
	}
}

func wantPrice(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) < 1e-9) {
		t.Errorf("%s costs %v, want %v", what, got, want)
	}
}

func TestATagPricesEveryNodeThatStandsForTheGroup(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.cloud.AddGroup(sim.GroupSpec{Name: "a-1", Max: 5})
		h.cloud.SetTag("a", price.TagName, "0.25")
		h.cloud.SetTag("a-1", "Scaleshim-Hourly-Price", " $0.50")
		h.start()
		var template corev1.Node
		if err := template.Unmarshal(must(h.NodeGroupTemplateNodeInfo(t.Context(), &pb.NodeGroupTemplateNodeInfoRequest{Id: "a"}))(t).GetNodeBytes()); err != nil {
			t.Fatal(err)
		}
		for what, node := range map[string]*pb.ExternalGrpcNode{
			"a real Node":                   h.node("a", 0),
			"the template":                  {Name: template.Name, Labels: template.Labels},
			"a renamed template":            {Name: "template-node-for-a-1"},
			"a copy of a Node that is gone": {Name: "template-node-for-a-77", ProviderID: "aws:///us-east-1a/i-gone"},
		} {
			wantPrice(t, what, h.nodePrice(node), 0.25)
		}
		wantPrice(t, "a group whose name ends in a number", h.price("a-1"), 0.5)
		h.wantPriceStatus("a", "tag")
		_, metrics := h.get("/metrics")
		wantText(t, metrics, `scaleshim_group_hourly_price{group="a",source="tag"} 0.25`, `scaleshim_group_price_age_seconds{group="a"}`)

		_, err := h.PricingNodePrice(t.Context(), &pb.PricingNodePriceRequest{Node: &pb.ExternalGrpcNode{Name: "template-node-for-"}})
		wantStatus(t, err, codes.NotFound, "no such node group")
		_, err = h.PricingNodePrice(t.Context(), &pb.PricingNodePriceRequest{})
		wantStatus(t, err, codes.InvalidArgument, "the node is missing")

		if h.wantPriceStatus("b", "estimate", "no valid price tag").GetHourly() <= 0.5 {
			t.Error("the estimate ranks ahead of a known price")
		}
		h.cloud.SetTag("a", price.TagName, "0.75")
		time.Sleep(2 * time.Minute)
		wantPrice(t, "a retagged group", h.price("a"), 0.75)
		if n := h.priceCalls(); n > 0 {
			t.Errorf("%d calls for prices without the flag", n)
		}
	})
}

func TestEachSourceHasItsOwnPricesAndAllAreRankedTogether(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		estate := rig.NewEstate(h.cloud, "west")
		estate.AddGroup(sim.GroupSpec{Name: "west/a", Max: 5})
		estate.AddGroup(sim.GroupSpec{Name: "west/b", Max: 5})
		h.cloud.SetTag("a", price.TagName, "0.25")
		estate.Source("west").SetTag("a", price.TagName, "40")
		first, further, err := estate.Backends(t.Context())
		h.check(err)
		h.startWith(first, server.Options{Sources: further})
		wantPrice(t, "a", h.price("a"), 0.25)
		wantPrice(t, "west/a", h.price("west/a"), 40)
		for _, unpriced := range []string{"b", "west/b"} {
			if estimate := h.wantPriceStatus(unpriced, "estimate").GetHourly(); estimate <= 40 {
				t.Errorf("the estimate of %s is %v, which ranks ahead of a known price", unpriced, estimate)
			}
		}
	})
}

func TestABadTagAloneStrandsNoPod(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.cloud.SetTag("a", price.TagName, "0,25")
		h.start()
		wantPrice(t, "2 CPUs and 8 GiB", h.wantPriceStatus("a", "estimate", "is not a price").GetHourly(), 0.096)
	})
}

func TestPeriodsOfBothGenerations(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.cloud.SetTag("a", price.TagName, "2")
		h.start()
		node, start, end := h.node("a", 0), timestamppb.Now(), timestamppb.New(time.Now().Add(90*time.Minute))
		for _, request := range []*pb.PricingNodePriceRequest{
			{Node: node, StartTime: start, EndTime: end}, {Node: node, StartTimestamp: start, EndTimestamp: end},
		} {
			wantPrice(t, "a Node for 90 minutes", must(h.PricingNodePrice(t.Context(), request))(t).GetPrice(), 3)
		}
		pod := must((&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{requesting("cpu", "1")}}}).Marshal())(t)
		for _, request := range []*pb.PricingPodPriceRequest{
			{Pod: pod, StartTime: start, EndTime: end}, {PodBytes: pod, StartTimestamp: start, EndTimestamp: end},
		} {
			wantPrice(t, "a CPU for 90 minutes", must(h.PricingPodPrice(t.Context(), request))(t).GetPrice(), 0.048)
		}
		for text, request := range map[string]*pb.PricingPodPriceRequest{
			"ends before it starts": {PodBytes: pod, StartTimestamp: end, EndTimestamp: start},
			"valid start and end":   {PodBytes: pod, EndTimestamp: end},
			"the pod is missing":    {},
			"cannot be read":        {PodBytes: pod[:len(pod)-1]},
		} {
			_, err := h.PricingPodPrice(t.Context(), request)
			wantStatus(t, err, codes.InvalidArgument, text)
		}
	})
}

func requesting(name corev1.ResourceName, amount string) corev1.Container {
	return corev1.Container{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{name: resource.MustParse(amount)}}}
}

func TestAPodCostsWhatTheSchedulerReserves(t *testing.T) {
	type containers = []corev1.Container
	one, three, sidecar := requesting("cpu", "1"), requesting("cpu", "3"), requesting("cpu", "1000m")
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	gpu := corev1.Container{Resources: corev1.ResourceRequirements{Limits: requesting("nvidia.com/gpu", "2").Resources.Requests}}
	on(t, "aws", func(t *testing.T, h *harness) {
		h.cloud.SetTag("a", price.TagName, "1")
		h.start()
		for what, c := range map[string]struct {
			spec corev1.PodSpec
			want price.Resources
		}{
			"nothing":          {corev1.PodSpec{Containers: containers{requesting("ephemeral-storage", "1Ti")}}, price.Resources{}},
			"containers":       {corev1.PodSpec{Containers: containers{one, three, requesting("memory", "512Mi")}}, price.Resources{CPUs: 4, GiB: 0.5}},
			"GPUs by limit":    {corev1.PodSpec{Containers: containers{gpu, requesting("amd.com/gpu", "1")}}, price.Resources{GPUs: 3}},
			"init containers":  {corev1.PodSpec{InitContainers: containers{three, one}, Containers: containers{one}}, price.Resources{CPUs: 3}},
			"a sidecar":        {corev1.PodSpec{InitContainers: containers{sidecar}, Containers: containers{one}}, price.Resources{CPUs: 2}},
			"init by sidecar":  {corev1.PodSpec{InitContainers: containers{sidecar, three}, Containers: containers{one}}, price.Resources{CPUs: 4}},
			"overhead":         {corev1.PodSpec{Overhead: one.Resources.Requests, Containers: containers{one}}, price.Resources{CPUs: 2}},
			"pod-level amount": {corev1.PodSpec{Resources: &three.Resources, Containers: containers{one, gpu}}, price.Resources{CPUs: 3, GPUs: 2}},
		} {
			pod := must((&corev1.Pod{Spec: c.spec}).Marshal())(t)
			wantPrice(t, what, must(h.PricingPodPrice(t.Context(), &pb.PricingPodPriceRequest{PodBytes: pod}))(t).GetPrice(), c.want.Hourly())
		}
	})
}

func TestAFailedLookupKeepsTheLastPriceOfTheSameMachine(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.cloud.LookUpPrices()
		h.cloud.SetListPrice("a", 0, 0.17)
		h.cloud.SetListPrice("b", 1, 0.19)
		h.start()
		wantPrice(t, "a, in the first loop", h.price("a"), 0.17)

		h.breakPrices(true)
		h.cloud.SetTag("a", "team", "other")
		time.Sleep(7 * time.Hour)
		if got := h.wantPriceStatus("a", "on-demand", "the last good one"); got.GetHourly() != 0.17 || got.GetAge().AsDuration() < 7*time.Hour-time.Minute {
			t.Errorf("got %v, want the old price and its age", got)
		}
		h.cloud.SetListPrice("a", 2, 0.09)
		time.Sleep(2 * time.Minute)
		if h.wantPriceStatus("a", "estimate", "its lookup fails").GetHourly() <= 0.19 {
			t.Error("the estimate ranks ahead of a known price")
		}
		h.breakPrices(false)
		time.Sleep(15 * time.Minute)
		wantPrice(t, "a, once lookups work", h.price("a"), 0.09)
	})
}

func TestAZeroPriceIsNoPrice(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.cloud.LookUpPrices()
		h.cloud.SetListPrice("a", 0, 0)
		h.start()
		h.wantPriceStatus("a", "estimate", "not found")
		h.wantPriceStatus("b", "estimate", "not found")
		wantText(t, h.log.String(), "the price is an estimate")
	})
}

func TestTaggedGroupsAreNotLookedUp(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.cloud.LookUpPrices()
		h.cloud.SetListPrice("a", 0, 0.17)
		h.cloud.SetTag("a", price.TagName, "0.1")
		h.cloud.SetTag("b", price.TagName, "0")
		h.start()
		wantPrice(t, "a", h.price("a"), 0.1)
		wantPrice(t, "b", h.price("b"), 0)
		if n := h.priceCalls(); n > 0 {
			t.Errorf("%d calls for prices", n)
		}
		h.cloud.SetTag("a", price.TagName, "free")
		time.Sleep(2 * time.Minute)
		wantPrice(t, "a, with a bad tag", h.wantPriceStatus("a", "on-demand", "is not a price").GetHourly(), 0.17)
	})
}

func TestAnEKSNodeGroupsTagSetsThePrice(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.cloud.(*rig.AWS).PutNodegroup(awssim.Nodegroup{Cluster: "c", Name: "n", Tags: map[string]string{price.TagName: "0.4"}})
		h.cloud.SetTag("a", "eks:cluster-name", "c")
		h.cloud.SetTag("a", "eks:nodegroup-name", "n")
		h.start()
		wantPrice(t, "a", h.price("a"), 0.4)
	})
}

func TestThePriceFollowsTheSizePastTheOnDemandBase(t *testing.T) {
	on(t, "azure", func(t *testing.T, h *harness) {
		azure := h.cloud.(*rig.Azure)
		azure.LookUpPrices()
		azure.SetListPrice("a", 2, 0.1)
		azure.SetPrice(armsim.Price{Size: "Standard_D2s_v5", Spot: true}, 0.02)
		azure.Configure("a", func(m *armsim.Model) { m.SpotPolicy, m.RegularBase, m.RegularPercent = "Delete", 3, 25 })
		h.start()
		wantPrice(t, "the third machine", h.wantPriceStatus("a", "on-demand").GetHourly(), 0.1)
		azure.SetDesired("a", 3)
		time.Sleep(time.Minute)
		wantPrice(t, "the fourth machine", h.wantPriceStatus("a", "mixed").GetHourly(), 0.04)
	})
}

func TestAReadOnlyServerLooksUpPrices(t *testing.T) {
	on(t, "aws", func(_ *testing.T, h *harness) {
		h.cloud.LookUpPrices()
		h.cloud.SetListPrice("a", 0, 0.25)
		h.watch()
		time.Sleep(time.Minute)
		h.wantPriceStatus("a", "on-demand")
	})
}

func TestTheFirstPricingCallStartsTheLookups(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.cloud.LookUpPrices()
		h.cloud.SetListPrice("a", 0, 0.17)
		h.startWith(h.backend(), server.Options{PricesOnDemand: true})
		if time.Sleep(time.Hour); h.priceCalls() > 0 || h.status("a").GetGroups()[0].GetPrice() != nil {
			t.Errorf("%d calls for prices that nobody has asked about", h.priceCalls())
		}
		h.breakPrices(true)
		h.price("a")
		time.Sleep(time.Minute)
		h.wantPriceStatus("a", "estimate", "its lookup fails")
		h.breakPrices(false)
		time.Sleep(15 * time.Minute)
		wantPrice(t, "a", h.price("a"), 0.17)
	})
}
