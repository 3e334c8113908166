package server

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scaleshim/scaleshim/internal/drive/lookup"
	"github.com/scaleshim/scaleshim/proto/debug"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

func (p *provider) PricingNodePrice(_ context.Context, request *pb.PricingNodePriceRequest) (*pb.PricingNodePriceResponse, error) {
	node := request.GetNode()
	hours, err := p.hoursToPrice(request)
	switch {
	case err != nil:
		return nil, statusOf(err)
	case node == nil:
		return nil, statusOf(invalid("the node is missing"))
	}
	hourly, err := p.fleet.NodePrice(node.GetName(), node.GetProviderID())
	if err != nil {
		return nil, groupStatus("pricing the Node", cmp.Or(node.GetName(), node.GetProviderID()), err)
	}
	return &pb.PricingNodePriceResponse{Price: hourly * hours}, nil
}

func (p *provider) PricingPodPrice(_ context.Context, request *pb.PricingPodPriceRequest) (*pb.PricingPodPriceResponse, error) {
	hours, err := p.hoursToPrice(request)
	if err != nil {
		return nil, statusOf(err)
	}
	pod := request.GetPodBytes()
	if len(pod) == 0 {
		pod = request.GetPod()
	}
	if len(pod) == 0 {
		return nil, statusOf(invalid("the pod is missing"))
	}
	requests, err := podRequests(pod)
	if err != nil {
		return nil, statusOf(invalid("the pod cannot be read: " + err.Error()))
	}
	return &pb.PricingPodPriceResponse{Price: requests.Hourly() * hours}, nil
}

// period is the two generations of a pricing request's start and end.
type period interface {
	GetStartTime() *timestamppb.Timestamp
	GetEndTime() *timestamppb.Timestamp
	GetStartTimestamp() *timestamppb.Timestamp
	GetEndTimestamp() *timestamppb.Timestamp
}

// hoursToPrice fails while prices are off. A request with no period is for an hour.
func (p *provider) hoursToPrice(request period) (float64, error) {
	if err := p.fleet.WantPrices(); err != nil {
		return 0, err
	}
	start, end := cmp.Or(request.GetStartTimestamp(), request.GetStartTime()), cmp.Or(request.GetEndTimestamp(), request.GetEndTime())
	switch {
	case start.GetSeconds() == 0 && end.GetSeconds() == 0:
		return 1, nil
	case !start.IsValid() || !end.IsValid():
		return 0, invalid("the period needs a valid start and end")
	case end.AsTime().Before(start.AsTime()):
		return 0, invalid("the period ends before it starts")
	}
	return end.AsTime().Sub(start.AsTime()).Hours(), nil
}

func describePrice(price lookup.Price) *debug.Price {
	if price.Source == "" {
		return nil
	}
	return &debug.Price{Hourly: price.Hourly, Source: string(price.Source), Age: since(price.AsOf)}
}
