package prices

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/asg/internal/shape"
	"github.com/scaleshim/scaleshim/cloud"
)

// zoneRates are an offer's spot prices, by zone.
type zoneRates map[string]rate

// spot is the price in the dearest of the zones.
func (l *List) spot(ctx context.Context, o shape.Offer, zones []string) (dearest rate, err error) {
	o = shape.Offer{InstanceType: o.InstanceType, Windows: o.Windows} // The rest is the group's own.
	rates, err := l.spots.Get(ctx, o, func() (zoneRates, error) { return l.readSpotPrices(ctx, o) })
	for _, zone := range zones {
		if rates[zone].hourly > dearest.hourly {
			dearest = rates[zone]
		}
	}
	if err == nil && dearest.hourly == 0 {
		err = cloud.ErrNotFound
	}
	if err != nil {
		return rate{}, fmt.Errorf("the spot price of %s in %s: %w", o, strings.Join(zones, ", "), err)
	}
	return dearest, nil
}

func (l *List) readSpotPrices(ctx context.Context, o shape.Offer) (zoneRates, error) {
	system, now := "Linux/UNIX", time.Now()
	if o.Windows {
		system = "Windows"
	}
	// The history includes the price that was in force at its start.
	listing := ec2.NewDescribeSpotPriceHistoryPaginator(l.api.EC2, &ec2.DescribeSpotPriceHistoryInput{
		InstanceTypes:       []ec2types.InstanceType{ec2types.InstanceType(o.InstanceType)},
		ProductDescriptions: []string{system, system + " (Amazon VPC)"},
		StartTime:           &now,
	})
	rates, changed := zoneRates{}, map[string]time.Time{}
	token := func(page *ec2.DescribeSpotPriceHistoryOutput) *string { return page.NextToken }
	for page, err := range awsapi.LookUpPages(ctx, l.api, awsapi.DescribeSpotPrices, listing, token) {
		if err != nil {
			return nil, err
		}
		for _, row := range page.SpotPriceHistory {
			zone, at := aws.ToString(row.AvailabilityZone), aws.ToTime(row.Timestamp)
			if hourly := parseRate(aws.ToString(row.SpotPrice)); hourly > 0 && !at.Before(changed[zone]) {
				rates[zone], changed[zone] = rate{hourly, now}, at
			}
		}
	}
	return rates, nil
}
