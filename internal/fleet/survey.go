package fleet

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Survey stands in for Run where one look is enough. It lists the groups and
// looks up every template, once.
func (f *Fleet) Survey(ctx context.Context) error {
	if err := f.list(ctx); err != nil {
		return err
	}
	close(f.ready)
	var lookups errgroup.Group
	lookups.SetLimit(shapers)
	for _, g := range f.all() {
		lookups.Go(func() error {
			g.lookUpShape(ctx, g.last, 0)
			return ctx.Err()
		})
	}
	return lookups.Wait()
}
