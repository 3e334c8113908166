package shape

import (
	"time"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/internal/backend/cache"
)

const (
	// settingsFor only lets groups share one answer, since $Latest may move.
	settingsFor = time.Minute
	// factsFor is for what hardly ever changes.
	factsFor = 6 * time.Hour
)

// Catalogue looks up what groups launch. It asks only for what they name, and
// keeps only the fields that a node template needs.
type Catalogue struct {
	api *awsapi.Clients

	configurations cache.Cache[string, launchSpec]
	templates      cache.Cache[templateRef, launchSpec]
	images         cache.Cache[string, image]
	types          cache.Cache[string, instanceType]
	matches        cache.Cache[string, instanceType]
}

// NewCatalogue returns an empty one.
func NewCatalogue(api *awsapi.Clients) *Catalogue {
	c := &Catalogue{api: api}
	c.configurations.KeepFor, c.templates.KeepFor = settingsFor, settingsFor
	c.images.KeepFor, c.types.KeepFor, c.matches.KeepFor = factsFor, factsFor, factsFor
	return c
}
