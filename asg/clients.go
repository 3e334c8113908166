package asg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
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

	"github.com/scaleshim/scaleshim/cloud"
)

// attemptTimeout gives up on a request that hangs, be it for credentials. Where the reply
// has begun, a write has the limit that its caller set.
const attemptTimeout = 20 * time.Second

// operation is a method of one of the SDK's clients.
type operation[In, Out, Options any] = func(context.Context, *In, ...func(*Options)) (*Out, error)

// clients are the SDK's, for one region.
type clients struct {
	region      string
	autoscaling *autoscaling.Client
	sts         *sts.Client
	// These are held by their methods. Given a client itself, the linker
	// would keep a thousand operations that nobody calls.
	ec2     ec2Operations
	eks     eksOperations
	pricing pricingOperations
}

type ec2Operations struct {
	describeImages     operation[ec2.DescribeImagesInput, ec2.DescribeImagesOutput, ec2.Options]
	describeTypes      operation[ec2.DescribeInstanceTypesInput, ec2.DescribeInstanceTypesOutput, ec2.Options]
	describeTemplates  operation[ec2.DescribeLaunchTemplateVersionsInput, ec2.DescribeLaunchTemplateVersionsOutput, ec2.Options]
	describeSpotPrices operation[ec2.DescribeSpotPriceHistoryInput, ec2.DescribeSpotPriceHistoryOutput, ec2.Options]
	matchTypes         operation[ec2.GetInstanceTypesFromInstanceRequirementsInput, ec2.GetInstanceTypesFromInstanceRequirementsOutput, ec2.Options]
}

// DescribeInstanceTypes lets the SDK's paginator run without a client.
func (o ec2Operations) DescribeInstanceTypes(
	ctx context.Context, input *ec2.DescribeInstanceTypesInput, options ...func(*ec2.Options),
) (*ec2.DescribeInstanceTypesOutput, error) {
	return o.describeTypes(ctx, input, options...)
}

// GetInstanceTypesFromInstanceRequirements does likewise.
func (o ec2Operations) GetInstanceTypesFromInstanceRequirements(
	ctx context.Context, input *ec2.GetInstanceTypesFromInstanceRequirementsInput, options ...func(*ec2.Options),
) (*ec2.GetInstanceTypesFromInstanceRequirementsOutput, error) {
	return o.matchTypes(ctx, input, options...)
}

// DescribeSpotPriceHistory does likewise.
func (o ec2Operations) DescribeSpotPriceHistory(
	ctx context.Context, input *ec2.DescribeSpotPriceHistoryInput, options ...func(*ec2.Options),
) (*ec2.DescribeSpotPriceHistoryOutput, error) {
	return o.describeSpotPrices(ctx, input, options...)
}

// pricingOperations is empty unless prices are on and the partition has the API.
type pricingOperations struct {
	getProducts operation[pricing.GetProductsInput, pricing.GetProductsOutput, pricing.Options]
}

// GetProducts lets the SDK's paginator run without a client.
func (o pricingOperations) GetProducts(
	ctx context.Context, input *pricing.GetProductsInput, options ...func(*pricing.Options),
) (*pricing.GetProductsOutput, error) {
	return o.getProducts(ctx, input, options...)
}

type eksOperations struct {
	describeNodegroup operation[eks.DescribeNodegroupInput, eks.DescribeNodegroupOutput, eks.Options]
}

func loadSDKConfig(ctx context.Context, given *aws.Config) (aws.Config, error) {
	if given == nil {
		// The SDK would otherwise write to standard error in a format of its own.
		loaded, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}),
			config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = attemptTimeout })))
		if err != nil {
			return aws.Config{}, fmt.Errorf("reading the AWS_* variables and the shared AWS config: %w", err)
		}
		given = &loaded
	}
	if given.Region == "" {
		return aws.Config{}, errors.New("no AWS region is set: set AWS_REGION on this container")
	}
	return given.Copy(), nil
}

func newClients(config aws.Config, overrides overrides, options Options) *clients {
	config.Retryer = newRetryer
	config.APIOptions = append(slices.Clone(config.APIOptions),
		awsmiddleware.AddUserAgentKeyValue("scaleshim", cmp.Or(options.Version, "devel")),
		func(stack *middleware.Stack) error {
			return stack.Deserialize.Add(watchAttempts(options.Observe), middleware.Before)
		},
	)
	c := &clients{region: config.Region}
	c.autoscaling = autoscaling.NewFromConfig(config, func(o *autoscaling.Options) {
		o.BaseEndpoint, o.HTTPSignerV4 = overrides.apply("autoscaling", c.region, o.BaseEndpoint, o.HTTPSignerV4)
	})
	compute := ec2.NewFromConfig(config, func(o *ec2.Options) {
		o.BaseEndpoint, o.HTTPSignerV4 = overrides.apply("ec2", c.region, o.BaseEndpoint, o.HTTPSignerV4)
	})
	c.ec2 = ec2Operations{
		describeImages:     compute.DescribeImages,
		describeTypes:      compute.DescribeInstanceTypes,
		describeTemplates:  compute.DescribeLaunchTemplateVersions,
		describeSpotPrices: compute.DescribeSpotPriceHistory,
		matchTypes:         compute.GetInstanceTypesFromInstanceRequirements,
	}
	c.eks.describeNodegroup = eks.NewFromConfig(config, func(o *eks.Options) {
		o.BaseEndpoint, o.HTTPSignerV4 = overrides.apply("eks", c.region, o.BaseEndpoint, o.HTTPSignerV4)
	}).DescribeNodegroup
	if region := priceListRegion(c.region); options.Prices && region != "" {
		c.pricing.getProducts = pricing.NewFromConfig(config, func(o *pricing.Options) {
			o.Region = region
			o.BaseEndpoint, o.HTTPSignerV4 = overrides.apply("pricing", c.region, o.BaseEndpoint, o.HTTPSignerV4)
		}).GetProducts
	}
	c.sts = sts.NewFromConfig(config, func(o *sts.Options) {
		o.BaseEndpoint, o.HTTPSignerV4 = overrides.apply("sts", c.region, o.BaseEndpoint, o.HTTPSignerV4)
	})
	return c
}

// newRetryer is for reads. The SDK's own pauses, of up to 20 s, would outlast the
// RPC that is waiting.
func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return backoff(attempt), nil
		})
	})
}

// backoff is the pause after the given attempt: about 150 ms, doubling to about 1 s.
func backoff(attempt int) time.Duration {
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
	override override
}

func (s overridingSigner) SignHTTP(ctx context.Context, credentials aws.Credentials, r *http.Request,
	payloadHash, service, region string, at time.Time, options ...func(*v4.SignerOptions),
) error {
	service, region = cmp.Or(s.override.signingName, service), cmp.Or(s.override.signingRegion, region)
	return s.signer.SignHTTP(ctx, credentials, r, payloadHash, service, region, at, options...)
}

// apply returns the endpoint and signer that a service is to use, given its usual ones.
func (all overrides) apply(service, region string, endpoint *string, usual signer) (*string, signer) {
	for _, o := range all {
		if o.service == service && o.region == region {
			return &o.url, overridingSigner{usual, o}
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
