package cloud

import (
	"context"
	"net/netip"
)

// Locator is a Backend on whose cloud a Node may be named after its machine's address, which
// readings do not show. It is asked only about machines without a Node, and only while such a Node
// has no provider ID that names a machine.
type Locator interface {
	// Addresses leaves out a machine that has none. With an error it returns those that it has found.
	Addresses(ctx context.Context, providerIDs []string) ([]Address, error)
}

// Address is a machine's primary private address.
type Address struct {
	ProviderID string
	IP         netip.Addr
}
