package shimtest

import (
	"context"

	"github.com/scaleshim/scaleshim/cloud"
)

func (m mortal) LooksUpPrices() bool {
	pricer, ok := m.Backend.(cloud.Pricer)
	return ok && pricer.LooksUpPrices()
}

func (m mortal) Price(ctx context.Context, group cloud.Group) (cloud.Price, error) {
	if err := m.life.Err(); err != nil {
		return cloud.Price{}, err
	}
	ctx, release := m.bind(ctx)
	defer release()
	return m.Backend.(cloud.Pricer).Price(ctx, group)
}
