package rig

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

const (
	awsDiscovery = "asg:tag=" + awssim.DiscoveryTag
	awsKey       = "simulated"
)

// AWS is the rig for Auto Scaling groups. The simulator's own controls are
// promoted.
type AWS struct {
	*awssim.Cloud
	// Unshielded turns scale-in protection off in Options and Listen.
	Unshielded bool
	prices     bool
}

// NewAWS returns a region with no groups.
func NewAWS() *AWS { return &AWS{Cloud: awssim.New()} }

// Options are those that Backend uses, for a caller that wants to change some.
func (r *AWS) Options() asg.Options {
	return asg.Options{
		Discovery:           []string{awsDiscovery},
		NoScaleInProtection: r.Unshielded,
		Prices:              r.prices,
		SDK: &aws.Config{
			Region:       awssim.Region,
			BaseEndpoint: aws.String("http://aws.invalid"),
			Credentials:  credentials.NewStaticCredentialsProvider(awsKey, awsKey, ""),
			HTTPClient:   &http.Client{Transport: sim.Transport{Handler: r.Cloud}},
		},
	}
}

// Backend implements Rig.
func (r *AWS) Backend(ctx context.Context, observe func(cloud.Call)) (cloud.Backend, error) {
	options := r.Options()
	options.Observe = observe
	return asg.New(ctx, options)
}

// Listen implements Rig.
func (r *AWS) Listen(dir string) (Endpoint, error) { return r.listen(dir, r.Cloud) }

func (r *AWS) listen(dir string, handler http.Handler) (Endpoint, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return Endpoint{}, fmt.Errorf("serving the AWS simulator: %w", err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it returns when Close is called
	// Naming files that do not exist keeps the SDK away from the user's own.
	absent := filepath.Join(dir, "no-aws-profile")
	args := []string{"--cloud-provider=aws", "--node-group-auto-discovery=" + awsDiscovery}
	if r.Unshielded {
		args = append(args, "--scale-in-protection=false")
	}
	if r.prices {
		args = append(args, "--prices")
	}
	return Endpoint{
		Args: args,
		Env: []string{
			"AWS_ENDPOINT_URL=http://" + listener.Addr().String(),
			"AWS_REGION=" + awssim.Region,
			"AWS_ACCESS_KEY_ID=" + awsKey,
			"AWS_SECRET_ACCESS_KEY=" + awsKey,
			"AWS_EC2_METADATA_DISABLED=true",
			"AWS_CONFIG_FILE=" + absent,
			"AWS_SHARED_CREDENTIALS_FILE=" + absent,
		},
		Close: func() { _ = server.Close() },
	}, nil
}
