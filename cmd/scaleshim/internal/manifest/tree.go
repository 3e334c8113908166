package manifest

import (
	"reflect"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// detach copies a tree with its aliases expanded. kyaml's DeAnchor would change
// the original, and forget where each alias stood.
func detach(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		expanded := detach(node.Alias)
		expanded.Line, expanded.Column = node.Line, node.Column
		return expanded
	}
	copied := *node
	copied.Content = nil
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Tag == yaml.MergeTag {
			return detachMerged(node)
		}
		copied.Content = append(copied.Content, detach(child))
	}
	copied.Anchor = ""
	return &copied
}

// detachMerged is detach for a mapping with a << key. Its own keys win, and then
// those of the earlier source.
func detachMerged(node *yaml.Node) *yaml.Node {
	own := *node
	own.Content = nil
	var sources []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Tag != yaml.MergeTag {
			own.Content = append(own.Content, pair...)
		} else if source := detach(pair[1]); source.Kind == yaml.SequenceNode {
			sources = source.Content
		} else {
			sources = []*yaml.Node{source}
		}
	}
	merged := detach(&own)
	for _, source := range sources {
		for pair := range slices.Chunk(source.Content, 2) {
			if yaml.NewRNode(merged).Field(pair[0].Value) == nil {
				merged.Content = append(merged.Content, pair...)
			}
		}
	}
	return merged
}

// valueOf is what a tree means, without its layout.
func valueOf(node *yaml.Node) (value any, err error) {
	err = node.Decode(&value)
	return value, err
}

func sameValue(a, b *yaml.Node) bool {
	first, firstErr := valueOf(a)
	second, secondErr := valueOf(b)
	return firstErr == nil && secondErr == nil && reflect.DeepEqual(first, second)
}

// sequenceStyle tells whether the tree's first block sequence is indented under its key.
func sequenceStyle(node *yaml.Node) yaml.SequenceIndentStyle {
	for _, e := range entriesOf(node) {
		if e.key != nil && e.value.Kind == yaml.SequenceNode && isBlock(e.value) {
			if e.value.Column > e.key.Column {
				return yaml.WideSequenceStyle
			}
			return yaml.CompactSequenceStyle
		}
		if style := sequenceStyle(e.value); style != "" {
			return style
		}
	}
	return ""
}
