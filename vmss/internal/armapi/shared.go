package armapi

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/scaleshim/scaleshim/vmss/internal/azconfig"
	"github.com/scaleshim/scaleshim/vmss/internal/signin"
)

// Shared is what the clients of one process have in common. One token serves every subscription of a
// tenant. The zero value is ready, for one call of New at a time.
type Shared struct {
	credential *signin.Credential
	// ownSubscription is that of the VM that we run on, once it has been asked for.
	ownSubscription string
	budgets         map[string]*budgets
}

func (s *Shared) signIn(config azconfig.Config, options azcore.ClientOptions) (credential *signin.Credential, err error) {
	if s.credential == nil {
		if credential, err = signin.New(config, options); err != nil {
			return nil, err
		}
		s.credential = credential
	}
	return s.credential, nil
}

func (s *Shared) subscription(ctx context.Context, config azconfig.Config, client *http.Client) (string, error) {
	if config.SubscriptionID != "" {
		return config.SubscriptionID, nil
	}
	if s.ownSubscription == "" {
		id, err := azconfig.AskSubscription(ctx, client)
		if err != nil {
			return "", fmt.Errorf("no subscription: set ARM_SUBSCRIPTION_ID or subscriptionId; asking the instance metadata service failed: %w", err)
		}
		s.ownSubscription = id
	}
	return s.ownSubscription, nil
}

// join returns the budgets of a subscription, for one more client.
func (s *Shared) join(subscription string, perSecond float64) *budgets {
	subscription = strings.ToLower(subscription)
	if s.budgets == nil {
		s.budgets = make(map[string]*budgets)
	}
	if s.budgets[subscription] == nil {
		s.budgets[subscription] = newBudgets(perSecond)
	}
	s.budgets[subscription].clients.Add(1)
	return s.budgets[subscription]
}
