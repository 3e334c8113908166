package fleet

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scaleshim/scaleshim/cloud"
)

// Survey stands in for Run where one look is enough. It lists the groups and
// looks up every template, once.
func (f *Fleet) Survey(ctx context.Context) error {
	close(f.stopping)
	defer f.allowWriters(ctx)()
	if _, err := f.list(ctx); err != nil {
		return err
	}
	close(f.ready)
	var lookups errgroup.Group
	lookups.SetLimit(shapers)
	for _, g := range f.all() {
		lookups.Go(func() error {
			g.lookUpShape(ctx, query(g, func(time.Time) cloud.Group { return g.last }), 0)
			return ctx.Err()
		})
	}
	defer f.surveyPrices(ctx) // after the shapes, which may bring a price tag
	return lookups.Wait()
}
