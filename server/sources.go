package server

import (
	"errors"
	"fmt"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/proto/debug"
)

// Source is a further backend to serve. The autoscaler knows its groups as Name/GROUP.
type Source struct {
	// Name has up to 63 lower-case letters, digits and inner dashes.
	Name    string
	Backend cloud.Backend
}

func checkSources(first cloud.Backend, sources []Source) error {
	if first == nil && len(sources) == 0 {
		return errors.New("there is no backend to serve")
	}
	named := make(map[string]bool)
	for _, source := range sources {
		if err := fleet.CheckSourceName(source.Name); err != nil {
			return err
		}
		if first == nil {
			first = source.Backend
		}
		switch {
		case named[source.Name]:
			return fmt.Errorf("two sources are called %s", source.Name)
		case source.Backend == nil:
			return fmt.Errorf("the source %s has no backend", source.Name)
		case source.Backend.Traits().Name != first.Traits().Name:
			// The protocol has one GPU label for all groups.
			return fmt.Errorf("the source %s is on %s, and all must be on %s", source.Name, source.Backend.Traits().Name, first.Traits().Name)
		}
		named[source.Name] = true
	}
	return nil
}

func describeSource(status fleet.SourceStatus) *debug.Source {
	source := &debug.Source{Name: status.Name, Groups: size(status.Groups), Down: status.Down, ListError: text.Clip(status.ListError, maxErrorText)}
	if !status.ReadAt.IsZero() {
		source.ReadAge = since(status.ReadAt)
	}
	return source
}
