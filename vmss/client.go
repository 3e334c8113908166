package vmss

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	armruntime "github.com/Azure/azure-sdk-for-go/sdk/azcore/arm/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
)

const (
	// attempts is how often a call is sent, if trying again is safe and may help.
	attempts   = 3
	retryPause = 200 * time.Millisecond
	// readTimeout, times the number of the attempt, gives up on a connection that hangs.
	// The catalogue is the slowest reply, and can take most of a minute.
	readTimeout = 20 * time.Second
)

// client calls Resource Manager for one resource group. Writes go through
// armcompute. Reads use the same SDK's pipeline, but decode into small types of
// our own, since armcompute's hold several copies of a reply while they parse it.
type client struct {
	environment                 environment
	subscription, resourceGroup string
	credential                  *credential
	pipeline                    runtime.Pipeline
	sets                        *armcompute.VirtualMachineScaleSetsClient
	pacer                       *pacer
	observe                     func(cloud.Call)
	// tickets order reads and writes, where a clock could show a tie.
	tickets atomic.Uint64
}

// call is one use of an api.
type call struct {
	api api
	// set is the scale set that the call is about, if any.
	set string
	// vms is how many VMs a listing is expected to hold.
	vms int
}

func newClient(ctx context.Context, config config, options Options) (*client, error) {
	env, err := config.environment()
	if err != nil {
		return nil, err
	}
	c := &client{
		environment: env, subscription: config.subscriptionID, resourceGroup: config.resourceGroup,
		pacer: newPacer(options.CallsPerSecond), observe: options.Observe,
	}
	core := azcore.ClientOptions{Cloud: env.configuration()}
	if options.HTTPClient != nil {
		core.Transport = options.HTTPClient
	}
	if c.credential, err = newCredential(config, core); err != nil {
		return nil, err
	}
	if c.subscription == "" {
		if c.subscription, err = askSubscription(ctx, options.HTTPClient); err != nil {
			return nil, fmt.Errorf("no subscription: set ARM_SUBSCRIPTION_ID or subscriptionId; asking the instance metadata service failed: %w", err)
		}
	}

	// The SDK would repeat a write that may have taken effect, and a read without
	// regard to the budget.
	core.Retry.MaxRetries = -1
	core.Telemetry.ApplicationID = "scaleshim/" + options.Version
	if options.HTTPClient == nil {
		core.Transport = newHTTPClient()
	}
	settings := arm.ClientOptions{ClientOptions: core, DisableRPRegistration: true}
	if c.pipeline, err = armruntime.NewPipeline("vmss", "v1", c.credential, runtime.PipelineOptions{}, &settings); err != nil {
		return nil, err
	}
	settings.APIVersion = env.apiVersion
	c.sets, err = armcompute.NewVirtualMachineScaleSetsClient(c.subscription, c.credential, &settings)
	return c, err
}

// get reads a URL, and returns Azure's clock at the reply.
func (c *client) get(ctx context.Context, what call, target string, decode func(io.Reader) error) (date time.Time, err error) {
	for attempt := 1; ; attempt++ {
		if err := c.pacer.admit(ctx, what); err != nil {
			return date, err
		}
		started := time.Now()
		date, err = c.getOnce(ctx, what, target, time.Duration(attempt)*readTimeout, decode)
		c.report(what, started, err)
		if err == nil || attempt == attempts || !c.worthRereading(what, err) || clock.Sleep(ctx, time.Duration(attempt)*retryPause) != nil {
			return date, err
		}
	}
}

func (c *client) worthRereading(what call, err error) bool {
	if reply, replied := errors.AsType[*replyError](err); replied {
		return !reply.conclusive() || c.brieflyThrottled(what, err)
	}
	return !errors.Is(err, errSignIn)
}

// brieflyThrottled reports whether the call had no effect, and may be sent again soon.
func (c *client) brieflyThrottled(what call, err error) bool {
	return errors.Is(err, cloud.ErrThrottled) && c.pacer.held(what) <= patience
}

func (c *client) getOnce(ctx context.Context, what call, target string, timeout time.Duration, decode func(io.Reader) error) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := runtime.NewRequest(ctx, http.MethodGet, target)
	if err != nil {
		return time.Time{}, withoutURL(err)
	}
	request.Raw().Header.Set("Accept", "application/json")
	runtime.SkipBodyDownload(request)
	reply, err := c.pipeline.Do(request) //nolint:bodyclose // Drain closes it.
	if err != nil {
		return time.Time{}, withoutURL(err)
	}
	defer runtime.Drain(reply)
	if reply.StatusCode != http.StatusOK {
		return time.Time{}, c.refused(what, reply)
	}
	if err := decode(reply.Body); err != nil {
		return time.Time{}, fmt.Errorf("reading Azure's reply: %w", err)
	}
	return dateOf(reply.Header), nil
}

// write sends a request once, and returns the headers with which Azure accepted it.
// The caller has been admitted by the pacer.
func (c *client) write(ctx context.Context, what call, send func(context.Context) error) (header http.Header, err error) {
	var reply *http.Response
	started := time.Now()
	err = withoutURL(send(policy.WithCaptureResponse(ctx, &reply)))
	switch {
	case reply != nil && runtime.HasStatusCode(reply, http.StatusOK, http.StatusAccepted, http.StatusNoContent):
		// It stands, even if the SDK could not make a poller of the reply.
		header, err = reply.Header, nil
	case reply != nil:
		refusal := c.refused(what, reply)
		if err = refusal; !refusal.conclusive() {
			err = fmt.Errorf("%w: %w", cloud.ErrAmbiguous, err)
		}
	case !neverSent(err):
		err = fmt.Errorf("%w: %w", cloud.ErrAmbiguous, err)
	}
	c.report(what, started, err)
	return header, err
}

func neverSent(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	return errors.Is(err, errSignIn) || ok && network.Op == "dial"
}

func (c *client) refused(what call, reply *http.Response) *replyError {
	if reply.StatusCode == http.StatusTooManyRequests {
		c.pacer.hold(what, reply.Header)
	}
	return newReplyError(reply, what.api.permission)
}

func (c *client) report(what call, started time.Time, err error) {
	if c.observe != nil {
		c.observe(cloud.Call{
			Operation: what.api.name, Duration: time.Since(started), Write: what.api.write,
			Failed: err != nil, Throttled: errors.Is(err, cloud.ErrThrottled),
		})
	}
}

// withoutURL keeps the signature in an operation's URL out of the log.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

// follow aims a link from a reply at our own endpoint, whatever host it names.
// The token goes with the request, and a proxy need not rewrite its replies.
func (c *client) follow(link string) (string, error) {
	target, err := url.Parse(link)
	if err != nil {
		return "", fmt.Errorf("following a link in Azure's reply: %w", withoutURL(err))
	}
	endpoint, err := url.Parse(c.environment.resourceManager)
	if err != nil {
		return "", err
	}
	target.Scheme, target.Host, target.User, target.Opaque = endpoint.Scheme, endpoint.Host, nil, ""
	target.RawQuery = spaces.Replace(target.RawQuery)
	return target.String(), nil
}
