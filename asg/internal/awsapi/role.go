package awsapi

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/scaleshim/scaleshim/asg/internal/cloudconfig"
)

const (
	// session is the longest that a role may assume another for.
	session = time.Hour
	// A session is renewed renewBefore its end, so that no write meets ExpiredToken. If STS fails, it
	// is asked again every renewRetry, until the session has lastMoment left.
	renewBefore = 15 * time.Minute
	renewRetry  = time.Minute
	lastMoment  = 2 * time.Minute
	// renewTimeout is short, since a write may be waiting, and the old session will still do.
	renewTimeout = 2 * time.Second
)

// AssumeRole returns cached credentials of a role, which those of config assume. It calls nothing.
// config must be as it was loaded: with the middleware of New, a renewal would mark the write that
// it precedes as sent.
func AssumeRole(config aws.Config, overrides cloudconfig.Overrides, roleARN, externalID string) aws.CredentialsProvider {
	config.Retryer = newRetryer
	client := sts.NewFromConfig(config, func(o *sts.Options) {
		o.BaseEndpoint, o.HTTPSignerV4 = applyOverride(overrides, "sts", config.Region, o.BaseEndpoint, o.HTTPSignerV4)
	})
	provider := stscreds.NewAssumeRoleProvider(client, roleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = "scaleshim"
		o.Duration = session
		if externalID != "" {
			o.ExternalID = &externalID
		}
	})
	return aws.NewCredentialsCache(&role{provider: provider}, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewBefore })
}

// role lets a session outlast a renewal that fails. The cache calls one method at a time.
type role struct {
	provider aws.CredentialsProvider
	// ends is when the last session really does.
	ends time.Time
}

var _ aws.HandleFailRefreshCredentialsCacheStrategy = (*role)(nil)

func (r *role) hasSession() bool { return time.Until(r.ends) > lastMoment }

func (r *role) Retrieve(ctx context.Context) (aws.Credentials, error) {
	// The cache takes the caller's deadline away, and makes later callers wait for this one.
	timeout := attemptTimeout
	if r.hasSession() {
		timeout = renewTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	credentials, err := r.provider.Retrieve(ctx)
	if err == nil {
		r.ends = credentials.Expires
	}
	return credentials, err
}

func (r *role) HandleFailToRefresh(_ context.Context, last aws.Credentials, err error) (aws.Credentials, error) {
	if !r.hasSession() {
		return aws.Credentials{}, err
	}
	last.Expires = time.Now().Add(renewRetry + renewBefore) // The cache takes renewBefore off.
	return last, nil
}
