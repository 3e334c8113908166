package manifest

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

const (
	// maxExpanded is about the most bytes that aliases and indentation may make of an input.
	maxExpanded = 8 * MaxBytes
	nodeBytes   = 32
	maxDepth    = 200
	// maxEntries is for a list or a mapping that is decoded, since the work grows with its square.
	maxEntries = 2000
)

// expander replaces aliases by copies, so that an edit changes one place alone. kyaml's
// DeAnchor has no limit, and does not end on an alias that contains itself.
type expander struct{ room int }

func (e *expander) expand(node *yaml.Node, depth int, inFlow bool) error {
	if node.Kind == yaml.AliasNode {
		// An anchor is cleared once all below it is expanded.
		if node.Alias.Anchor != "" {
			return fmt.Errorf("line %d: the anchor %s contains itself", node.Line, node.Value)
		}
		*node = *yaml.CopyYNode(node.Alias)
	}
	e.room -= nodeBytes + 4*depth + len(node.Value) + len(node.HeadComment) + len(node.LineComment) + len(node.FootComment)
	if depth > maxDepth || e.room < 0 {
		return fmt.Errorf("line %d: the input has too many values or levels: pass only the autoscaler's own manifests", node.Line)
	}
	restyle(node, inFlow)
	for _, child := range node.Content {
		if err := e.expand(child, depth+1, inFlow || node.Style&yaml.FlowStyle != 0); err != nil {
			return err
		}
	}
	if node.Kind == yaml.MappingNode {
		merge(node)
	}
	node.Anchor = ""
	return nil
}

// restyle avoids the forms of a scalar that the encoder gets wrong.
func restyle(node *yaml.Node, inFlow bool) {
	switch {
	case inFlow && node.Tag == yaml.NodeTagNull:
		node.Value = "null"
	case strings.Contains(node.Value, "\n") && strings.TrimLeft(node.Value, " \t\n") != node.Value:
		node.Style = yaml.DoubleQuotedStyle
	case node.Style == yaml.FoldedStyle:
		node.Style = yaml.LiteralStyle
	}
}

// merge resolves << keys. The mapping's own keys win, and then those of the earlier source.
func merge(mapping *yaml.Node) {
	var own, sources []*yaml.Node
	taken := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		switch {
		case pair[0].Tag != yaml.MergeTag:
			own, taken[pair[0].Value] = append(own, pair...), true
		case pair[1].Kind == yaml.SequenceNode:
			sources = append(sources, pair[1].Content...)
		default:
			sources = append(sources, pair[1])
		}
	}
	if slices.ContainsFunc(sources, func(source *yaml.Node) bool { return source.Kind != yaml.MappingNode }) {
		return // Decoding refuses it.
	}
	for _, source := range sources {
		for pair := range slices.Chunk(source.Content, 2) {
			if !taken[pair[0].Value] {
				own, taken[pair[0].Value] = append(own, pair...), true
			}
		}
	}
	mapping.Content = own
}

// repeatedKey stops at the first, where the decoder would list every pair.
func repeatedKey(mapping *yaml.Node) error {
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if line, seen := lines[pair[0].Value]; seen {
			return fmt.Errorf("line %d: the key %q is already defined at line %d", pair[0].Line, pair[0].Value, line)
		}
		lines[pair[0].Value] = pair[0].Line
	}
	return nil
}

func checkEntries(node *yaml.Node) error {
	entries := len(node.Content)
	if node.Kind == yaml.MappingNode {
		if err := repeatedKey(node); err != nil {
			return err
		}
		entries /= 2
	}
	if entries > maxEntries {
		return fmt.Errorf("line %d: this has over %d keys or items", node.Line, maxEntries)
	}
	for _, child := range node.Content {
		if err := checkEntries(child); err != nil {
			return err
		}
	}
	return nil
}

func same(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, same)
}
