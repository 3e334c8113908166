package vmss

import (
	"context"
	"errors"
	"fmt"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/shape"
)

// Shape implements cloud.Backend.
func (b *backend) Shape(ctx context.Context, group cloud.Group) (cloud.Shape, error) {
	p, wasRead := group.Blueprint.(shape.Blueprint)
	if !wasRead {
		return cloud.Shape{}, fmt.Errorf("scale set %q has not been read yet", group.ID)
	}
	return b.catalogue.Predict(ctx, p.Set, group.Min == 0)
}

// LooksUpPrices implements cloud.Pricer.
func (b *backend) LooksUpPrices() bool { return b.prices != nil }

// Price implements cloud.Pricer.
func (b *backend) Price(ctx context.Context, group cloud.Group) (cloud.Price, error) {
	p, wasRead := group.Blueprint.(shape.Blueprint)
	if !wasRead || b.prices == nil {
		return cloud.Price{}, errors.New("prices are off, or the scale set has not been read")
	}
	return b.prices.Price(ctx, p.Set)
}
