package awsapi

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"

	"github.com/scaleshim/scaleshim/asg/internal/cloudconfig"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/budget"
)

// attemptTimeout gives up on a request that hangs, be it for credentials. Where the reply
// has begun, a write has the limit that its caller set.
const attemptTimeout = 20 * time.Second

// operation is a method of one of the SDK's clients.
type operation[In, Out, Options any] = func(context.Context, *In, ...func(*Options)) (*Out, error)

// Clients are the SDK's, for one region.
type Clients struct {
	Region      string
	AutoScaling *autoscaling.Client
	STS         *sts.Client
	// These are held by their methods. Given a client itself, the linker
	// would keep a thousand operations that nobody calls.
	EC2 ec2Operations
	EKS eksOperations
	// Pricing is nil in a partition that has no Price List API.
	Pricing *pricing.Client

	budgets map[Action]*budget.Budget
}

type ec2Operations struct {
	DescribeImages     operation[ec2.DescribeImagesInput, ec2.DescribeImagesOutput, ec2.Options]
	ListInstances      operation[ec2.DescribeInstancesInput, ec2.DescribeInstancesOutput, ec2.Options]
	DescribeTypes      operation[ec2.DescribeInstanceTypesInput, ec2.DescribeInstanceTypesOutput, ec2.Options]
	DescribeTemplates  operation[ec2.DescribeLaunchTemplateVersionsInput, ec2.DescribeLaunchTemplateVersionsOutput, ec2.Options]
	DescribeSpotPrices operation[ec2.DescribeSpotPriceHistoryInput, ec2.DescribeSpotPriceHistoryOutput, ec2.Options]
	MatchTypes         operation[ec2.GetInstanceTypesFromInstanceRequirementsInput, ec2.GetInstanceTypesFromInstanceRequirementsOutput, ec2.Options]
}

// DescribeInstanceTypes lets the SDK's paginator run without a client.
func (o ec2Operations) DescribeInstanceTypes(
	ctx context.Context, input *ec2.DescribeInstanceTypesInput, options ...func(*ec2.Options),
) (*ec2.DescribeInstanceTypesOutput, error) {
	return o.DescribeTypes(ctx, input, options...)
}

// DescribeInstances does likewise.
func (o ec2Operations) DescribeInstances(
	ctx context.Context, input *ec2.DescribeInstancesInput, options ...func(*ec2.Options),
) (*ec2.DescribeInstancesOutput, error) {
	return o.ListInstances(ctx, input, options...)
}

// GetInstanceTypesFromInstanceRequirements does likewise.
func (o ec2Operations) GetInstanceTypesFromInstanceRequirements(
	ctx context.Context, input *ec2.GetInstanceTypesFromInstanceRequirementsInput, options ...func(*ec2.Options),
) (*ec2.GetInstanceTypesFromInstanceRequirementsOutput, error) {
	return o.MatchTypes(ctx, input, options...)
}

// DescribeSpotPriceHistory does likewise.
func (o ec2Operations) DescribeSpotPriceHistory(
	ctx context.Context, input *ec2.DescribeSpotPriceHistoryInput, options ...func(*ec2.Options),
) (*ec2.DescribeSpotPriceHistoryOutput, error) {
	return o.DescribeSpotPrices(ctx, input, options...)
}

type eksOperations struct {
	DescribeNodegroup operation[eks.DescribeNodegroupInput, eks.DescribeNodegroupOutput, eks.Options]
}

// LoadConfig returns the given configuration, or else that of the environment. If that names no
// region, its own calls for credentials go to the given one.
func LoadConfig(ctx context.Context, given *aws.Config, region string) (aws.Config, error) {
	if given == nil {
		// The SDK would otherwise write to standard error in a format of its own.
		loaded, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}), config.WithDefaultRegion(region),
			config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = attemptTimeout })))
		if err != nil {
			return aws.Config{}, fmt.Errorf("reading the AWS_* variables and the shared AWS config: %w", err)
		}
		given = &loaded
	}
	return given.Copy(), nil
}

// Settings are what the clients need beside the SDK's configuration.
type Settings struct {
	Overrides cloudconfig.Overrides
	// Budgets has those of Account, which is empty if it is not known. Each of Auto Scaling's
	// is CallsPerSecond, and may save up for Burst calls.
	Budgets        *Budgets
	Account        string
	CallsPerSecond float64
	Burst          int
	// Version goes into the user agent.
	Version string
	// Observe, if set, is told of every HTTP attempt.
	Observe func(cloud.Call)
}

// New calls nothing.
func New(config aws.Config, options Settings) *Clients {
	overrides := options.Overrides
	config.Retryer = newRetryer
	config.APIOptions = append(slices.Clone(config.APIOptions),
		awsmiddleware.AddUserAgentKeyValue("scaleshim", cmp.Or(options.Version, "devel")),
		func(stack *middleware.Stack) error {
			return stack.Deserialize.Add(watchAttempts(options.Observe), middleware.Before)
		},
	)
	c := &Clients{Region: config.Region, budgets: options.Budgets.of(config.Region, options)}
	c.AutoScaling = autoscaling.NewFromConfig(config, func(o *autoscaling.Options) {
		o.BaseEndpoint, o.HTTPSignerV4 = applyOverride(overrides, "autoscaling", c.Region, o.BaseEndpoint, o.HTTPSignerV4)
	})
	compute := ec2.NewFromConfig(config, func(o *ec2.Options) {
		o.BaseEndpoint, o.HTTPSignerV4 = applyOverride(overrides, "ec2", c.Region, o.BaseEndpoint, o.HTTPSignerV4)
	})
	c.EC2 = ec2Operations{
		DescribeImages:     compute.DescribeImages,
		ListInstances:      compute.DescribeInstances,
		DescribeTypes:      compute.DescribeInstanceTypes,
		DescribeTemplates:  compute.DescribeLaunchTemplateVersions,
		DescribeSpotPrices: compute.DescribeSpotPriceHistory,
		MatchTypes:         compute.GetInstanceTypesFromInstanceRequirements,
	}
	c.EKS.DescribeNodegroup = eks.NewFromConfig(config, func(o *eks.Options) {
		o.BaseEndpoint, o.HTTPSignerV4 = applyOverride(overrides, "eks", c.Region, o.BaseEndpoint, o.HTTPSignerV4)
	}).DescribeNodegroup
	if region := priceListRegion(c.Region); region != "" {
		c.Pricing = pricing.NewFromConfig(config, func(o *pricing.Options) {
			o.Region = region
			o.BaseEndpoint, o.HTTPSignerV4 = applyOverride(overrides, "pricing", c.Region, o.BaseEndpoint, o.HTTPSignerV4)
		})
	}
	c.STS = sts.NewFromConfig(config, func(o *sts.Options) {
		o.BaseEndpoint, o.HTTPSignerV4 = applyOverride(overrides, "sts", c.Region, o.BaseEndpoint, o.HTTPSignerV4)
	})
	return c
}

// newRetryer is for reads. The SDK's own pauses, of up to 20 s, would outlast the
// RPC that is waiting.
func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return Backoff(attempt), nil
		})
	})
}

// Backoff is the pause after the given attempt: about 150 ms, doubling to about 1 s.
func Backoff(attempt int) time.Duration {
	least := 100 * time.Millisecond << min(max(attempt-1, 0), 3)
	return least + rand.N(least)
}

// signer is what each of the SDK's services calls HTTPSignerV4.
type signer interface {
	SignHTTP(ctx context.Context, credentials aws.Credentials, r *http.Request,
		payloadHash, service, region string, at time.Time, options ...func(*v4.SignerOptions)) error
}

// overridingSigner signs for the name and region of a ServiceOverride.
type overridingSigner struct {
	signer
	override cloudconfig.Override
}

func (s overridingSigner) SignHTTP(ctx context.Context, credentials aws.Credentials, r *http.Request,
	payloadHash, service, region string, at time.Time, options ...func(*v4.SignerOptions),
) error {
	service, region = cmp.Or(s.override.SigningName, service), cmp.Or(s.override.SigningRegion, region)
	return s.signer.SignHTTP(ctx, credentials, r, payloadHash, service, region, at, options...)
}

// applyOverride returns the endpoint and signer that a service is to use, given its usual ones.
func applyOverride(all cloudconfig.Overrides, service, region string, endpoint *string, usual signer) (*string, signer) {
	for _, o := range all {
		if o.Service == service && o.Region == region {
			return &o.URL, overridingSigner{usual, o}
		}
	}
	return endpoint, usual
}

// watchAttempts sees each request that has been signed and is about to be sent.
func watchAttempts(observe func(cloud.Call)) middleware.DeserializeMiddleware {
	return middleware.DeserializeMiddlewareFunc("WatchAttempts", func(
		ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler,
	) (middleware.DeserializeOutput, middleware.Metadata, error) {
		c := ctx.Value(callKey{}).(*callState)
		c.beginAttempt()
		started := time.Now()
		if !c.action.write {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, attemptTimeout)
			defer cancel()
		}
		out, metadata, err := next.HandleDeserialize(ctx, in)
		if observe != nil {
			observe(cloud.Call{
				Operation: c.action.name, Write: c.action.write, Duration: time.Since(started),
				Failed: err != nil, Throttled: isThrottle(err),
			})
		}
		return out, metadata, err
	})
}

// priceListRegion is the nearest region of the partition that serves the Price List
// API, or "" if none does. All give the same prices.
func priceListRegion(region string) string {
	area, rest, _ := strings.Cut(region, "-")
	partition, _, _ := strings.Cut(rest, "-")
	switch {
	case area == "cn":
		return "cn-northwest-1"
	case area == "eusc":
		return "eusc-de-east-1"
	case partition == "gov", strings.HasPrefix(partition, "iso"):
		return map[string]string{"iso": "us-iso-east-1", "isob": "us-isob-east-1", "isoe": "eu-isoe-west-1", "isof": "us-isof-south-1"}[partition]
	case area == "eu":
		return "eu-central-1"
	case area == "ap":
		return "ap-south-1"
	}
	return "us-east-1"
}
