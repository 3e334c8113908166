package shimtest

import (
	"context"

	"github.com/scaleshim/scaleshim/cloud"
)

func (m mortal) Addresses(ctx context.Context, providerIDs []string) ([]cloud.Address, error) {
	locator, able := m.Backend.(cloud.Locator)
	if err := m.life.Err(); err != nil || !able {
		return nil, err
	}
	ctx, release := m.bind(ctx)
	defer release()
	return locator.Addresses(ctx, providerIDs)
}
