package asg

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/cloud"
)

// filterValues is the most that EC2 takes in one call.
const filterValues = 200

var _ cloud.Locator = (*backend)(nil)

// Addresses implements cloud.Locator.
func (b *backend) Addresses(ctx context.Context, providerIDs []string) (addresses []cloud.Address, err error) {
	byInstance := make(map[string]string, len(providerIDs))
	for _, id := range providerIDs {
		byInstance[instanceID(id)] = id
	}
	token := func(page *ec2.DescribeInstancesOutput) *string { return page.NextToken }
	for batch := range slices.Chunk(slices.Sorted(maps.Keys(byInstance)), filterValues) {
		// With InstanceIds instead of a filter, one that EC2 does not show yet would fail the call.
		input := &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{{Name: aws.String("instance-id"), Values: batch}}}
		for page, err := range awsapi.LookUpPages(ctx, b.api, awsapi.DescribeInstances, ec2.NewDescribeInstancesPaginator(b.api.EC2, input), token) {
			if err != nil {
				return addresses, err
			}
			addresses = append(addresses, addressesIn(page, byInstance)...)
		}
	}
	return addresses, nil
}

func addressesIn(page *ec2.DescribeInstancesOutput, providerIDs map[string]string) (addresses []cloud.Address) {
	for _, reservation := range page.Reservations {
		for _, instance := range reservation.Instances {
			id, wasAskedFor := providerIDs[aws.ToString(instance.InstanceId)]
			if ip, err := netip.ParseAddr(aws.ToString(instance.PrivateIpAddress)); err == nil && wasAskedFor {
				addresses = append(addresses, cloud.Address{ProviderID: id, IP: ip})
			}
		}
	}
	return addresses
}
