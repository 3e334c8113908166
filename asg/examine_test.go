package asg_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

func (w *world) troubles() []cloud.Finding {
	return slices.DeleteFunc(w.backend.Examine(w.t.Context()), func(f cloud.Finding) bool { return f.Severity == cloud.Info })
}

func TestExamineNamesEachMissingPermissionAndNeverWrites(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		setup{machine: linux("m5.large"), edit: managed(awssim.Nodegroup{})}.apply(w)
		wantFinding(t, w.backend.Examine(t.Context()), cloud.Info, "assumed-role/scaleshim")
		if got := w.troubles(); len(got) > 0 {
			t.Errorf("with every permission: got %v", got)
		}
		for permission, severity := range map[string]cloud.Severity{
			"autoscaling:" + describeGroups:            cloud.Error,
			"autoscaling:" + describeActivities:        cloud.Error,
			"autoscaling:DescribeLaunchConfigurations": cloud.Warning,
			"ec2:" + describeTemplates:                 cloud.Warning,
			"ec2:" + describeTypes:                     cloud.Warning,
			"ec2:" + describeImages:                    cloud.Warning,
			"ec2:" + matchTypes:                        cloud.Warning,
			"eks:" + describeNodegroup:                 cloud.Warning,
		} {
			_, operation, _ := strings.Cut(permission, ":")
			w.Deny(operation)
			got := w.troubles()
			if wantFinding(t, got, severity, "allow "+permission); len(got) != 1 {
				t.Errorf("without %s: got %v, want one finding", permission, got)
			}
		}
		if calls := w.Calls(); calls[setDesired]+calls[terminate] > 0 {
			t.Errorf("got %v", calls)
		}
	})
}

func TestExamineWithNamedGroups(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.restart(func(o *asg.Options) { o.Nodes, o.Discovery = []string{"0:1:missing"}, nil })
		if got := w.troubles(); len(got) > 0 {
			t.Errorf("a missing group is the listing's to report: got %v", got)
		}
		w.Deny(describeGroups)
		wantFinding(t, w.troubles(), cloud.Error, "allow autoscaling:"+describeGroups)
	})
}

func TestExamineWarnsOfFlagsThatMislead(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.restart(func(o *asg.Options) {
			o.Discovery, o.CloudConfig = []string{"asg:tag=a,b=1", "asg:tag=b=2"}, os.DevNull
		})
		wantFinding(t, w.troubles(), cloud.Warning, "no ServiceOverride")
		wantFinding(t, w.troubles(), cloud.Warning, "all of asg:tag=a,b=2")
	})
}

func TestExamineEndsWhenTheCloudHangs(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.SetFaults(sim.Faults{Hang: true})
		wantFinding(t, w.troubles(), cloud.Error, "endpoint for autoscaling")
	})
}

func TestTroubleWithCredentialsIsNamedAndLeaksNothing(t *testing.T) {
	const secret = "hunter2"
	failing := func(err error) func(*world) {
		return func(w *world) {
			w.restart(func(o *asg.Options) {
				o.SDK.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return aws.Credentials{}, err })
			})
		}
	}
	for name, prepare := range map[string]func(*world){
		"a role that cannot be assumed": failing(&smithy.GenericAPIError{Code: "AccessDenied", Message: "Not authorized to assume it"}),
		"a broken credential process":   failing(&processcreds.ProviderError{Err: errors.New("cannot parse " + secret)}),
		"a wrong signature": func(w *world) {
			w.intercept(func(_ string, reply http.ResponseWriter, _ *http.Request) bool {
				return reject(reply, http.StatusForbidden, "SignatureDoesNotMatch", "x-amz-security-token:"+secret)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.AddGroup(sim.GroupSpec{Name: pool, Max: 1})
				g := w.read(cloud.Check)
				prepare(w)
				findings, err := w.troubles(), w.backend.Resize(t.Context(), g, 1)
				wantFinding(t, findings, cloud.Error, "no valid credentials")
				if wantError(t, err, "no valid credentials"); errors.Is(err, cloud.ErrDenied) || errors.Is(err, cloud.ErrAmbiguous) {
					t.Errorf("got %v", err)
				}
				if text := fmt.Sprint(findings, err); strings.Contains(text, secret) {
					t.Errorf("the secret is in %s", text)
				}
			})
		})
	}
}
