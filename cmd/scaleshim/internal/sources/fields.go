package sources

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

const (
	// maxSpecs bounds a list, since an alias can repeat a long one in every source.
	maxSpecs = 1000
	// maxKeys is more than any mapping here can rightly have. The library compares each key with every other.
	maxKeys = 32
)

// lineError says where a mistake is.
type lineError struct {
	line int
	error
}

func (e lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.error) }

// at keeps a line that the error has already, since that is the more exact.
func at(node *yaml.Node, err error) error {
	if exact, hasLine := errors.AsType[lineError](err); hasLine {
		return exact
	}
	if err == nil {
		return nil
	}
	return lineError{node.Line, err}
}

// plainly drops the library's headings from an error that has its line.
func plainly(err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	return errors.New(text.OneLine(strings.TrimPrefix(message, "unmarshal errors:")))
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == yaml.NodeTagNull }

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// field is a key, and what takes its value. A key without a value counts as left out.
type field struct {
	key  string
	read func(value *yaml.Node) error
}

// readFields refuses a key that is unknown or repeated.
func readFields(mapping *yaml.Node, fields []field) error {
	var keys []string
	for _, f := range fields {
		keys = append(keys, f.key)
	}
	known := strings.Join(keys, ", ")
	if target := resolved(mapping); target.Kind != yaml.MappingNode || len(target.Content) > 2*maxKeys {
		return at(mapping, fmt.Errorf("this must be a mapping, with no keys but %s", known))
	}
	// Decoding follows merge keys, and finds repeats.
	var values map[string]yaml.Node
	if err := mapping.Decode(&values); err != nil {
		return plainly(err)
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if value := values[key]; !slices.Contains(keys, key) {
			return at(keyNode(mapping, key, &value), fmt.Errorf("the key %.40q is unknown; the keys here are %s", key, known))
		}
	}
	for _, f := range fields {
		value, given := values[f.key]
		if !given || isNull(&value) {
			continue
		}
		if err := f.read(resolved(&value)); err != nil {
			return at(&value, fmt.Errorf("%s: %w", f.key, err))
		}
	}
	return nil
}

// keyNode falls back on the value for a key that was merged in.
func keyNode(mapping *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[0]
		}
	}
	return value
}

// textOf takes a value as it was written, so that an ID of digits keeps its leading zeros.
func textOf(node *yaml.Node) (string, error) {
	if node = resolved(node); node.Kind != yaml.ScalarNode {
		return "", errors.New(`it must be text; quote it if it has ": " or starts with a bracket`)
	}
	return strings.TrimSpace(node.Value), nil
}

func word(target *string, check func() error) func(*yaml.Node) error {
	return func(value *yaml.Node) (err error) {
		if *target, err = textOf(value); err != nil {
			return err
		}
		return check()
	}
}

// words takes a list, or one word without it.
func words(target *[]string, check func(string) error) func(*yaml.Node) error {
	return func(value *yaml.Node) error {
		items := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			items = value.Content
		}
		if len(items) > maxSpecs {
			return fmt.Errorf("it may have at most %d entries", maxSpecs)
		}
		for _, item := range items {
			word, err := textOf(item)
			if err == nil {
				err = check(word)
			}
			if err != nil {
				return at(item, err)
			}
			*target = append(*target, word)
		}
		return nil
	}
}
