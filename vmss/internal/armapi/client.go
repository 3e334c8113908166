// Package armapi makes the calls to Azure Resource Manager: it has the list of operations,
// their paging and rate limits, and puts their errors in the terms of package cloud.
package armapi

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
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
	"github.com/scaleshim/scaleshim/vmss/internal/azconfig"
	"github.com/scaleshim/scaleshim/vmss/internal/signin"
)

const (
	// Attempts is how often a call is sent, if trying again is safe and may help.
	Attempts   = 3
	retryPause = 200 * time.Millisecond
	// ReadTimeout gives up on a connection that hangs. It grows with each attempt.
	// The catalogue is the slowest reply, and can take most of a minute.
	ReadTimeout = 20 * time.Second
)

// Client calls Resource Manager for one resource group. Writes go through
// armcompute. Reads use the same SDK's pipeline, but decode into small types of
// our own, since 200 bytes of a VM's 6 KB matter.
type Client struct {
	Environment                 azconfig.Environment
	Subscription, ResourceGroup string
	Credential                  *signin.Credential
	pipeline                    runtime.Pipeline
	Sets                        *armcompute.VirtualMachineScaleSetsClient
	Pacer                       *pacer
	observe                     func(cloud.Call)
	// tickets order reads and writes, where a clock could show a tie.
	Tickets atomic.Uint64
}

// Call is one use of an api.
type Call struct {
	API API
	// Set is the scale set that the call is about, if any.
	Set string
	// vms is how many VMs a listing is expected to hold.
	vms int
}

// Settings are what a client needs beside the user's configuration.
type Settings struct {
	Shared *Shared
	// CallsPerSecond caps polling as a whole. Zero means the default.
	CallsPerSecond float64
	// Version goes into the User-Agent header.
	Version string
	// Observe and HTTPClient may be nil.
	Observe    func(cloud.Call)
	HTTPClient *http.Client
}

// New calls Azure only for a subscription that the configuration leaves out.
func New(ctx context.Context, config azconfig.Config, options Settings) (*Client, error) {
	env, err := config.Environment()
	if err != nil {
		return nil, err
	}
	c := &Client{Environment: env, ResourceGroup: config.ResourceGroup, observe: options.Observe}
	core := azcore.ClientOptions{Cloud: env.Configuration()}
	if options.HTTPClient != nil {
		core.Transport = options.HTTPClient
	}
	c.Credential, err = options.Shared.signIn(config, core)
	if err != nil {
		return nil, err
	}
	c.Subscription, err = options.Shared.subscription(ctx, config, options.HTTPClient)
	if err != nil {
		return nil, err
	}
	c.Pacer = &pacer{budgets: options.Shared.join(c.Subscription, options.CallsPerSecond), holds: make(map[holdKey]time.Time)}

	// The SDK would repeat a write that may have taken effect, and a read without
	// regard to the budget.
	core.Retry.MaxRetries = -1
	core.Telemetry.ApplicationID = "scaleshim/" + options.Version
	if options.HTTPClient == nil {
		core.Transport = newHTTPClient()
	}
	settings := arm.ClientOptions{ClientOptions: core, DisableRPRegistration: true}
	c.pipeline, err = armruntime.NewPipeline("vmss", "v1", c.Credential, runtime.PipelineOptions{}, &settings)
	if err != nil {
		return nil, err
	}
	settings.APIVersion = env.APIVersion
	c.Sets, err = armcompute.NewVirtualMachineScaleSetsClient(c.Subscription, c.Credential, &settings)
	return c, err
}

// get reads a URL, and returns Azure's clock at the reply.
func (c *Client) get(ctx context.Context, what Call, target string, decode func(io.Reader) error) (date time.Time, err error) {
	for attempt := 1; ; attempt++ {
		if err := c.Pacer.Admit(ctx, what); err != nil {
			return date, err
		}
		started := time.Now()
		date, err = c.getOnce(ctx, what, target, time.Duration(attempt)*ReadTimeout, decode)
		c.Report(what, started, err)
		if err == nil || attempt == Attempts || !c.worthRereading(what, err) || wait.Sleep(ctx, time.Duration(attempt)*retryPause) != nil {
			return date, err
		}
	}
}

func (c *Client) worthRereading(what Call, err error) bool {
	if reply, replied := errors.AsType[*ReplyError](err); replied {
		return !reply.Conclusive() || c.BrieflyThrottled(what, err)
	}
	return !errors.Is(err, signin.ErrFailed)
}

// BrieflyThrottled reports whether the call had no effect, and may be sent again soon.
func (c *Client) BrieflyThrottled(what Call, err error) bool {
	return errors.Is(err, cloud.ErrThrottled) && c.Pacer.Held(what) <= Patience
}

func (c *Client) getOnce(ctx context.Context, what Call, target string, timeout time.Duration, decode func(io.Reader) error) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := runtime.NewRequest(ctx, http.MethodGet, target)
	if err != nil {
		return time.Time{}, WithoutURL(err)
	}
	request.Raw().Header.Set("Accept", "application/json")
	runtime.SkipBodyDownload(request)
	reply, err := c.pipeline.Do(request) //nolint:bodyclose // Drain closes it.
	if err != nil {
		return time.Time{}, WithoutURL(err)
	}
	defer runtime.Drain(reply)
	if reply.StatusCode != http.StatusOK {
		return time.Time{}, c.refused(what, reply)
	}
	if err := decode(reply.Body); err != nil {
		return time.Time{}, fmt.Errorf("reading Azure's reply: %w", err)
	}
	return DateOf(reply.Header), nil
}

// Write sends a request once, and returns the headers with which Azure accepted it.
// The caller has been admitted by the pacer.
func (c *Client) Write(ctx context.Context, what Call, send func(context.Context) error) (header http.Header, err error) {
	var reply *http.Response
	started := time.Now()
	err = WithoutURL(send(policy.WithCaptureResponse(ctx, &reply)))
	switch {
	case reply != nil && runtime.HasStatusCode(reply, http.StatusOK, http.StatusAccepted, http.StatusNoContent):
		// It stands, even if the SDK could not make a poller of the reply.
		header, err = reply.Header, nil
	case reply != nil:
		refusal := c.refused(what, reply)
		err = refusal
		if !refusal.Conclusive() {
			err = fmt.Errorf("%w: %w", cloud.ErrAmbiguous, err)
		}
	case !neverSent(err):
		err = fmt.Errorf("%w: %w", cloud.ErrAmbiguous, err)
	}
	c.Report(what, started, err)
	return header, err
}

func neverSent(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	return errors.Is(err, signin.ErrFailed) || ok && network.Op == "dial"
}

func (c *Client) refused(what Call, reply *http.Response) *ReplyError {
	if reply.StatusCode == http.StatusTooManyRequests {
		c.Pacer.hold(what, reply.Header)
	}
	return newReplyError(reply, what.API.Permission)
}

// Report passes a finished attempt on to the metrics.
func (c *Client) Report(what Call, started time.Time, err error) {
	if c.observe != nil {
		c.observe(cloud.Call{
			Operation: what.API.name, Duration: time.Since(started), Write: what.API.write,
			Failed: err != nil, Throttled: errors.Is(err, cloud.ErrThrottled),
		})
	}
}

// WithoutURL keeps the signature in an operation's URL out of the log.
func WithoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

// follow aims a link from a reply at our own endpoint, whatever host it names.
// The token goes with the request, and a proxy need not rewrite its replies.
func (c *Client) follow(link string) (string, error) {
	target, err := url.Parse(link)
	if err != nil {
		return "", fmt.Errorf("following a link in Azure's reply: %w", WithoutURL(err))
	}
	endpoint, err := url.Parse(c.Environment.ResourceManager)
	if err != nil {
		return "", err
	}
	target.Scheme, target.Host, target.User, target.Opaque = endpoint.Scheme, endpoint.Host, nil, ""
	target.RawQuery = spaces.Replace(target.RawQuery)
	return target.String(), nil
}
