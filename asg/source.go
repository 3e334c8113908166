package asg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/asg/internal/cloudconfig"
)

// Source is where a backend's groups are. The zero value is the environment's region and identity.
type Source struct {
	Region string
	// RoleARN, if set, is assumed by the environment's identity, with ExternalID if that is set.
	RoleARN, ExternalID string
}

var (
	regionForm     = regexp.MustCompile(`^[a-z]{2,8}(-[a-z]{1,16}){1,3}-\d{1,2}$`)
	accountForm    = regexp.MustCompile(`^\d{12}$`)
	roleForm       = regexp.MustCompile(`^role/([\w+=,.@-]+/)*[\w+=,.@-]{1,64}$`)
	externalIDForm = regexp.MustCompile(`^[\w+=,.@:/-]{2,}$`)
)

// maxExternalID is AWS's limit.
const maxExternalID = 1224

// Check finds the mistakes that need no call.
func (s Source) Check() error {
	switch {
	case s.Region != "" && !regionForm.MatchString(s.Region):
		return fmt.Errorf("%.40q is not a region, such as us-west-2", s.Region)
	case s.RoleARN != "" && accountOf(s.RoleARN) == "":
		return fmt.Errorf("%.120q is not a role's ARN, such as arn:aws:iam::111122223333:role/scaleshim", s.RoleARN)
	case s.ExternalID != "" && (len(s.ExternalID) > maxExternalID || !externalIDForm.MatchString(s.ExternalID)):
		return fmt.Errorf("an external ID has 2 to %d letters, digits and characters of _+=,.@:/-", maxExternalID)
	}
	return nil
}

// accountOf is empty for anything but a role's ARN.
func accountOf(roleARN string) string {
	role, err := arn.Parse(roleARN)
	isIAM := err == nil && strings.HasPrefix(role.Partition, "aws") && role.Service == "iam" && role.Region == ""
	if !isIAM || !accountForm.MatchString(role.AccountID) || !roleForm.MatchString(role.Resource) {
		return ""
	}
	return role.AccountID
}

// ownRole is the environment's, where that is told without a call. IRSA does.
func ownRole() string { return os.Getenv("AWS_ROLE_ARN") }

// Shared is what the backends of one process have in common: the environment's credentials, and a
// budget for each of AWS's limits. The zero value is ready, for one call of New at a time.
type Shared struct {
	config  *aws.Config
	budgets awsapi.Budgets
}

// configFor returns the SDK's configuration for a source, and the account that its calls count against.
func (s *Shared) configFor(ctx context.Context, options Options, overrides cloudconfig.Overrides) (config aws.Config, account string, err error) {
	source := options.Source
	if err := source.Check(); err != nil {
		return aws.Config{}, "", err
	}
	if s.config == nil {
		loaded, err := awsapi.LoadConfig(ctx, options.SDK, source.Region)
		if err != nil {
			return aws.Config{}, "", err
		}
		s.config = &loaded
	}
	config = s.config.Copy()
	config.Region = cmp.Or(source.Region, config.Region)
	if config.Region == "" {
		return aws.Config{}, "", errors.New("no AWS region is set: set AWS_REGION on this container")
	}
	if source.RoleARN != "" {
		config.Credentials = awsapi.AssumeRole(config, overrides, source.RoleARN, source.ExternalID)
	}
	return config, accountOf(cmp.Or(source.RoleARN, ownRole())), nil
}
