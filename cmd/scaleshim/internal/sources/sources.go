// Package sources reads the file of --sources.
package sources

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/manifest"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/vmss"
)

// The limits on a file.
const (
	MaxBytes   = 256 << 10
	MaxSources = 100
)

// Source is one place with groups to serve.
type Source struct {
	// Name is empty for the one that the flags describe.
	Name             string
	Nodes, Discovery []string
	// Only that of the file's cloud is set.
	AWS   asg.Source
	Azure vmss.Source
}

// Read returns the sources of a file, which may have none. provider is aws or azure.
func Read(path, provider string) ([]Source, error) {
	data, err := text.ReadFile(path, MaxBytes)
	if err != nil {
		return nil, fmt.Errorf("--sources: %w", err)
	}
	sources, err := parse(data, provider)
	if err != nil {
		return nil, fmt.Errorf("--sources=%s: %w", path, err)
	}
	return sources, nil
}

func parse(data []byte, provider string) ([]Source, error) {
	document, err := onlyDocument(data)
	if document == nil {
		return nil, err
	}
	var entries []*yaml.Node
	readEntries := func(list *yaml.Node) error {
		if list.Kind != yaml.SequenceNode {
			return errors.New("it must be a list, with a dash before each source")
		}
		entries = list.Content
		return nil
	}
	if err := readFields(document, []field{{"sources", readEntries}}); err != nil {
		return nil, err
	}
	if len(entries) > MaxSources {
		return nil, at(entries[MaxSources], fmt.Errorf("there may be at most %d sources", MaxSources))
	}
	var sources []Source
	for _, entry := range entries {
		source, err := parseSource(entry, provider)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(sources, func(other Source) bool { return other.Name == source.Name }); i >= 0 {
			return nil, at(entry, fmt.Errorf("the source on line %d is also called %s", entries[i].Line, source.Name))
		}
		sources = append(sources, source)
	}
	return sources, nil
}

// onlyDocument passes over empty ones, which a template leaves behind. It returns nil if all are.
func onlyDocument(data []byte) (only *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return only, nil
		case err != nil:
			return nil, fmt.Errorf("%w (%s)", plainly(err), manifest.PasteHint)
		case isNull(document.Content[0]):
		case only != nil:
			return nil, at(document.Content[0], errors.New("a second document starts here: put all sources in one list"))
		default:
			only = document.Content[0]
		}
	}
}

func parseSource(entry *yaml.Node, provider string) (s Source, err error) {
	checkPlace, checkGroups := func() error { return s.AWS.Check() }, asg.CheckGroups
	place := []field{
		{"region", word(&s.AWS.Region, checkPlace)},
		{"roleARN", word(&s.AWS.RoleARN, checkPlace)},
		{"externalID", word(&s.AWS.ExternalID, checkPlace)},
	}
	if provider == "azure" {
		checkPlace, checkGroups = func() error { return s.Azure.Check() }, vmss.CheckGroups
		place = []field{
			{"resourceGroup", word(&s.Azure.ResourceGroup, checkPlace)},
			{"subscriptionID", word(&s.Azure.SubscriptionID, checkPlace)},
		}
	}
	name := field{"name", word(&s.Name, func() error { return fleet.CheckSourceName(s.Name) })}
	groups := []field{
		{"nodes", words(&s.Nodes, func(spec string) error { return checkGroups([]string{spec}, nil) })},
		{"autoDiscovery", words(&s.Discovery, func(spec string) error { return checkGroups(nil, []string{spec}) })},
	}
	if err := readFields(entry, slices.Concat([]field{name}, place, groups)); err != nil {
		return s, err
	}
	switch {
	case s.Name == "":
		err = errors.New("the source has no name")
	case s.AWS.Region == "" && s.Azure.ResourceGroup == "":
		err = fmt.Errorf("the source %s has no %s", s.Name, place[0].key)
	case s.AWS.ExternalID != "" && s.AWS.RoleARN == "":
		err = fmt.Errorf("the source %s has an externalID, and no roleARN to use it for", s.Name)
	case len(s.Nodes)+len(s.Discovery) == 0:
		err = fmt.Errorf("the source %s has no groups: give it nodes or autoDiscovery", s.Name)
	default:
		err = checkGroups(s.Nodes, s.Discovery) // Two specs that are each right can disagree.
	}
	return s, at(entry, err)
}
