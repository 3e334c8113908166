package awssim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
	"github.com/scaleshim/scaleshim/sim"
)

// dialect is a wire protocol. Each has its own envelope and its own error codes.
type dialect struct {
	iamPrefix string
	throttled apiError
	denied    string
}

var (
	autoScalingAPI = &dialect{"autoscaling", apiError{http.StatusBadRequest, "Throttling", "Rate exceeded"}, "AccessDenied"}
	stsAPI         = &dialect{"sts", autoScalingAPI.throttled, "AccessDenied"}
	ec2API         = &dialect{"ec2", apiError{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}, "UnauthorizedOperation"}
	eksAPI         = &dialect{"eks", apiError{http.StatusTooManyRequests, "ThrottlingException", "Rate exceeded"}, "AccessDeniedException"}
)

type operation struct {
	api   *dialect
	write bool
	serve func(*Cloud, *request) *apiError
}

var operations = map[string]operation{
	"DescribeAutoScalingGroups":                {autoScalingAPI, false, (*Cloud).describeGroups},
	"DescribeScalingActivities":                {autoScalingAPI, false, (*Cloud).describeActivities},
	"DescribeLaunchConfigurations":             {autoScalingAPI, false, (*Cloud).describeConfigurations},
	"SetDesiredCapacity":                       {autoScalingAPI, true, (*Cloud).setDesiredCapacity},
	"TerminateInstanceInAutoScalingGroup":      {autoScalingAPI, true, (*Cloud).terminateInstance},
	"SetInstanceProtection":                    {autoScalingAPI, true, (*Cloud).setProtection},
	"DescribeLaunchTemplateVersions":           {ec2API, false, (*Cloud).describeTemplateVersions},
	"DescribeImages":                           {ec2API, false, (*Cloud).describeImages},
	"DescribeInstances":                        {ec2API, false, (*Cloud).describeInstances},
	"DescribeInstanceTypes":                    {ec2API, false, (*Cloud).describeInstanceTypes},
	"GetInstanceTypesFromInstanceRequirements": {ec2API, false, (*Cloud).matchInstanceTypes},
	"DescribeSpotPriceHistory":                 {ec2API, false, (*Cloud).describeSpotPrices},
	"GetProducts":                              {pricingAPI, false, (*Cloud).getProducts},
	"DescribeNodegroup":                        {eksAPI, false, (*Cloud).describeNodegroup},
	"AssumeRole":                               {stsAPI, false, (*Cloud).assumeRole},
	"GetCallerIdentity":                        {stsAPI, false, (*Cloud).callerIdentity},
}

type apiError struct {
	status        int
	code, message string
}

var serverError = &apiError{http.StatusInternalServerError, "InternalFailure", "The request failed because of an internal error."}

func rejection(code, format string, args ...any) *apiError {
	return &apiError{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *apiError {
	return rejection("ValidationError", format, args...)
}

// request is one call, and the reply as it is being written.
type request struct {
	url.Values
	action string
	path   string
	body   io.Reader
	now    time.Time
	faults sim.Faults
	out    document
	noBody bool
}

// seen is the moment that a read shows.
func (r *request) seen() time.Time { return r.now.Add(-r.faults.StaleBy) }

func (r *request) timestamp(t time.Time) string {
	return t.Add(r.faults.Skew).UTC().Format("2006-01-02T15:04:05.000000Z")
}

// list returns the values of prefix.1, prefix.2 and so on.
func (r *request) list(prefix string) []string {
	var values []string
	for i := 1; r.Has(prefix + "." + strconv.Itoa(i)); i++ {
		values = append(values, r.Get(prefix+"."+strconv.Itoa(i)))
	}
	return values
}

func (r *request) number(key string, otherwise int) int {
	if n, err := strconv.Atoi(r.Get(key)); err == nil {
		return n
	}
	return otherwise
}

// ServeHTTP serves all the services from one address.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if err := req.ParseForm(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r := &request{Values: req.Form, action: req.Form.Get("Action"), path: req.URL.Path, body: req.Body}
	if target, ok := strings.CutPrefix(req.Header.Get("X-Amz-Target"), "AWSPriceListService."); ok {
		r.action = target
	}
	if strings.HasPrefix(r.path, "/clusters/") {
		r.action = "DescribeNodegroup"
	}
	op, known := operations[r.action]
	if !known {
		autoScalingAPI.writeError(w, rejection("InvalidAction", "The action %q is not simulated.", r.action))
		return
	}
	if !c.admit(req, r.action) {
		return
	}
	lost, failure := c.apply(op, r)
	delay := r.faults.Latency
	if op.write && r.action != "SetInstanceProtection" {
		delay += r.faults.WriteDelay
	}
	if wait.Sleep(req.Context(), delay) != nil || r.noBody {
		return
	}
	if lost {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Date", r.now.Add(r.faults.Skew).UTC().Format(http.TimeFormat))
	if failure != nil {
		op.api.writeError(w, failure)
		return
	}
	op.api.writeResult(w, r.action, &r.out.Buffer)
}

// admit counts a request and holds it while the cloud hangs. It returns false
// if the caller gave up.
func (c *Cloud) admit(req *http.Request, action string) bool {
	c.mu.Lock()
	c.calls[action]++
	if sim.Spend(&c.faults.Hangs) {
		c.mu.Unlock()
		<-req.Context().Done()
		return false
	}
	for c.faults.Hang {
		replaced := c.replaced
		c.mu.Unlock()
		select {
		case <-replaced:
		case <-req.Context().Done():
			return false
		}
		c.mu.Lock()
	}
	c.mu.Unlock()
	return true
}

func (c *Cloud) apply(op operation, r *request) (lost bool, failure *apiError) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.now, r.faults = time.Now(), c.faults
	switch {
	case sim.Spend(&c.faults.Throttles), c.exceedsRate(op, r.action):
		return false, &op.api.throttled
	case c.faults.BadCredentials:
		return false, &apiError{http.StatusForbidden, "ExpiredToken", "The request's security token has expired."}
	case sim.Spend(&c.faults.ServerErrors):
		return false, serverError
	case slices.Contains(c.broken, r.action):
		return false, serverError
	case slices.Contains(c.denied, r.action):
		message := fmt.Sprintf("User: %s is not authorized to perform: %s:%s", callerARN, op.api.iamPrefix, r.action)
		return false, &apiError{http.StatusForbidden, op.api.denied, message}
	case r.Get("DryRun") == "true":
		return false, &apiError{http.StatusPreconditionFailed, "DryRunOperation", "Request would have succeeded, but DryRun flag is set."}
	}
	if g := cmp.Or(c.groups[r.Get("AutoScalingGroupName")], c.owners[r.Get("InstanceId")]); op.write && g != nil && sim.Spend(&c.faults.LateWrites) {
		late := &request{Values: r.Values, now: r.now.Add(r.faults.LateBy)}
		g.late = append(g.late, lateWrite{late.now, func() { op.serve(c, late) }})
		return false, serverError
	}
	failure = op.serve(c, r)
	if op.write && failure == nil && c.faults.LostReplies > 0 {
		c.faults.LostReplies--
		return true, nil
	}
	return false, failure
}

// exceedsRate charges a call to the limits that apply to it.
func (c *Cloud) exceedsRate(op operation, action string) bool {
	if op.api == autoScalingAPI && c.account != nil && !c.account.Allow() {
		return true
	}
	return action == "TerminateInstanceInAutoScalingGroup" && c.terminations != nil && !c.terminations.Allow()
}

func (d *dialect) writeResult(w http.ResponseWriter, action string, body *bytes.Buffer) {
	var head, tail string
	contentType := "text/xml"
	switch d {
	case eksAPI, pricingAPI:
		contentType = "application/json"
	case ec2API:
		head, tail = "<"+action+"Response>", "</"+action+"Response>"
	default:
		head, tail = "<"+action+"Response><"+action+"Result>", "</"+action+"Result></"+action+"Response>"
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(head)+body.Len()+len(tail)))
	for _, part := range [][]byte{[]byte(head), body.Bytes(), []byte(tail)} {
		_, _ = w.Write(part) // a caller that has gone is not the cloud's trouble
	}
}

func (d *dialect) writeError(w http.ResponseWriter, e *apiError) {
	if d == eksAPI || d == pricingAPI {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Amzn-Errortype", e.code)
		w.WriteHeader(e.status)
		_ = json.NewEncoder(w).Encode(struct {
			Message string `json:"message"`
		}{e.message})
		return
	}
	var out document
	detail := func() {
		out.element("Error", func() {
			out.text("Code", e.code)
			out.text("Message", e.message)
		})
	}
	if d == ec2API {
		out.element("Response", func() { out.element("Errors", detail) })
	} else {
		out.element("ErrorResponse", detail)
	}
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(e.status)
	_, _ = w.Write(out.Bytes())
}

const callerARN = "arn:aws:sts::" + account + ":assumed-role/scaleshim/simulated"

func (*Cloud) callerIdentity(r *request) *apiError {
	r.out.text("Account", account)
	r.out.text("Arn", callerARN)
	return nil
}
