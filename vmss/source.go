package vmss

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
	"github.com/scaleshim/scaleshim/vmss/internal/azconfig"
	"github.com/scaleshim/scaleshim/vmss/internal/shape"
)

// Source is where a backend's scale sets are. What it leaves empty comes from the configuration.
type Source struct{ SubscriptionID, ResourceGroup string }

var (
	subscriptionForm  = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	resourceGroupForm = regexp.MustCompile(`^[\pL\pN_().-]{0,89}[\pL\pN_()-]$`)
)

// Check finds the mistakes that need no call.
func (s Source) Check() error {
	switch {
	case s.SubscriptionID != "" && !subscriptionForm.MatchString(s.SubscriptionID):
		return fmt.Errorf("%.60q is not a subscription's ID, which is a UUID", s.SubscriptionID)
	case s.ResourceGroup != "" && !resourceGroupForm.MatchString(s.ResourceGroup):
		return fmt.Errorf("%.100q is not the name of a resource group", s.ResourceGroup)
	}
	return nil
}

// loadConfig lets the source beat both the file and the environment.
func loadConfig(options Options) (azconfig.Config, error) {
	if err := options.Source.Check(); err != nil {
		return azconfig.Config{}, err
	}
	given := map[string]string{"ARM_SUBSCRIPTION_ID": options.Source.SubscriptionID, "ARM_RESOURCE_GROUP": options.Source.ResourceGroup}
	return azconfig.Load(options.CloudConfig, func(name string) string { return cmp.Or(given[name], options.Getenv(name)) })
}

// Shared is what the backends of one process have in common: the identity, and each subscription's
// budgets and VM sizes. The zero value is ready, for one call of New at a time.
type Shared struct {
	api        armapi.Shared
	catalogues map[string]*shape.Catalogue
}

func (s *Shared) catalogue(client *armapi.Client, predictsLabels bool) *shape.Catalogue {
	subscription := strings.ToLower(client.Subscription)
	if s.catalogues == nil {
		s.catalogues = make(map[string]*shape.Catalogue)
	}
	if s.catalogues[subscription] == nil {
		s.catalogues[subscription] = shape.NewCatalogue(client, predictsLabels)
	}
	return s.catalogues[subscription]
}
