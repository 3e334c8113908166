package shape

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/cache"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

const (
	// A size never changes, so a region is listed again only for one that it lacked,
	// and no more often than this.
	relistAfter = time.Hour
	// failureLasts lets the groups that ask together share one failed call.
	failureLasts = 4 * time.Second
)

// Catalogue holds the VM sizes of the regions that have been asked about.
type Catalogue struct {
	client *armapi.Client
	// predictsLabels is the setting enableLabelPredictionsOnTemplate.
	predictsLabels bool
	regions        cache.Cache[string, sizesByName]
}

// sizesByName is keyed by lower-case name.
type sizesByName map[string]size

// NewCatalogue returns an empty one.
func NewCatalogue(client *armapi.Client, predictsLabels bool) *Catalogue {
	c := &Catalogue{client: client, predictsLabels: predictsLabels}
	c.regions.KeepFor, c.regions.KeepErrorsFor = math.MaxInt64, failureLasts
	return c
}

// Spelling returns a size's name as Azure spells it, if that can be found. A set echoes
// the name as it was typed.
func (c *Catalogue) Spelling(ctx context.Context, region, name string) string {
	if z, err := c.lookUp(ctx, region, name); err == nil && strings.EqualFold(z.name, name) {
		return z.name
	}
	return name
}

func (c *Catalogue) lookUp(ctx context.Context, region, name string) (size, error) {
	for _, maxAge := range []time.Duration{c.regions.KeepFor, relistAfter} {
		sizes, err := c.regions.GetFresh(ctx, region, maxAge, func() (sizesByName, error) { return c.list(ctx, region) })
		if err != nil {
			return size{}, err
		}
		lower := strings.ToLower(name)
		if z := cmp.Or(sizes[lower], sizes[strings.TrimSuffix(lower, "_promo")]); z.name != "" {
			return z, nil
		}
	}
	return size{}, fmt.Errorf("the size %q is %w among those of %s", name, cloud.ErrNotFound, region)
}

func (c *Catalogue) list(ctx context.Context, region string) (sizesByName, error) {
	listed, err := armapi.ListSKUs[size](ctx, c.client, region)
	sizes := sizesByName{}
	for _, z := range listed {
		if z.name != "" && z.cpus > 0 && z.memory > 0 {
			sizes[strings.ToLower(z.name)] = z
		}
	}
	return sizes, err
}
