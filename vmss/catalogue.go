package vmss

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	// A size never changes, so a region is listed again only for one that it lacked,
	// and no more often than this.
	catalogueLasts = time.Hour
	// failureLasts lets the groups that ask together share one failed call.
	failureLasts = 4 * time.Second
)

// catalogue holds the VM sizes of the regions that have been asked about.
type catalogue struct {
	client *client
	// turn guards regions. It is held through a listing, so that there is one at a
	// time, and is a channel so that a waiter can give up.
	turn    chan struct{}
	regions map[string]region
}

type region struct {
	// sizes is keyed by lower-case name.
	sizes map[string]size
	// err is how the last listing ended, and stands until expires.
	err     error
	expires time.Time
}

func newCatalogue(client *client) *catalogue {
	return &catalogue{client: client, turn: make(chan struct{}, 1), regions: make(map[string]region)}
}

func (c *catalogue) lookUp(ctx context.Context, location, name string) (size, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return size{}, ctx.Err()
	}
	r := c.regions[location]
	z, found := r.find(name)
	if !found && !time.Now().Before(r.expires) {
		r = c.refresh(ctx, location)
		z, found = r.find(name)
	}
	switch {
	case found:
		return z, nil
	case r.err != nil:
		return z, r.err
	}
	return z, fmt.Errorf("the size %q is %w among those of %s", name, cloud.ErrNotFound, location)
}

func (c *catalogue) refresh(ctx context.Context, location string) region {
	r := c.regions[location]
	sizes, err := c.client.listSKUs(ctx, location)
	if r.err, r.expires = err, time.Now().Add(failureLasts); err == nil {
		r.sizes, r.expires = make(map[string]size, len(sizes)), time.Now().Add(catalogueLasts)
		for _, z := range sizes {
			if z.name != "" && z.cpus > 0 && z.memory > 0 {
				r.sizes[strings.ToLower(z.name)] = z
			}
		}
	}
	c.regions[location] = r
	return r
}

func (r region) find(name string) (size, bool) {
	name = strings.ToLower(name)
	z, found := r.sizes[name]
	if !found {
		z, found = r.sizes[strings.TrimSuffix(name, "_promo")]
	}
	return z, found
}
