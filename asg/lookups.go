package asg

import (
	"context"
	"errors"

	"github.com/scaleshim/scaleshim/asg/internal/shape"
	"github.com/scaleshim/scaleshim/cloud"
)

// Shape implements cloud.Backend.
func (b *backend) Shape(ctx context.Context, group cloud.Group) (cloud.Shape, error) {
	p, wasRead := group.Blueprint.(shape.Blueprint)
	if !wasRead {
		return cloud.Shape{}, groupError(group.ID, errors.New("it must be read before its shape is looked up"))
	}
	predicted, err := b.catalogue.Predict(ctx, p)
	return predicted, groupError(group.ID, err)
}

// LooksUpPrices implements cloud.Pricer.
func (b *backend) LooksUpPrices() bool { return b.allowsPrices }

// Price implements cloud.Pricer.
func (b *backend) Price(ctx context.Context, group cloud.Group) (cloud.Price, error) {
	p, wasRead := group.Blueprint.(shape.Blueprint)
	if !wasRead || !b.allowsPrices {
		return cloud.Price{}, errors.New("prices are off, or the group has not been read")
	}
	return b.prices.Price(ctx, p)
}
