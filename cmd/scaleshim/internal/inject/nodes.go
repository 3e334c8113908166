package inject

import (
	"fmt"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// These helpers edit trees whose shape decoding has already checked, so unlike
// kyaml's filters they have no error to return.

// parse builds a tree from YAML of our own.
func parse(format string, constants ...any) *yaml.RNode {
	return yaml.NewRNode(duplicate(yaml.MustParse(fmt.Sprintf(format, constants...)).YNode()))
}

// duplicate copies a tree without its comments and its place in the source.
func duplicate(node *yaml.Node) *yaml.Node {
	copied := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value}
	for _, child := range node.Content {
		copied.Content = append(copied.Content, duplicate(child))
	}
	return copied
}

// text is quoted if Kubernetes, which reads YAML 1.1, would take it for another type.
func text(value string) *yaml.Node {
	node := yaml.NewStringRNode(value).YNode()
	if yaml.IsValueNonString(value) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// mapping takes keys and their texts in turn.
func mapping(pairs ...string) *yaml.RNode {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for _, word := range pairs {
		node.Content = append(node.Content, text(word))
	}
	return yaml.NewRNode(node)
}

func number(n int) *yaml.Node { return parse("%d", n).YNode() }

func yes() *yaml.Node { return parse("true").YNode() }

// field returns nil if any key on the way is missing.
func field(node *yaml.RNode, keys ...string) *yaml.RNode {
	for _, key := range keys {
		if node == nil || node.Field(key) == nil {
			return nil
		}
		node = node.Field(key).Value
	}
	return node
}

func addField(parent *yaml.RNode, key string, value *yaml.Node) {
	parent.YNode().Content = append(parent.YNode().Content, text(key), value)
}

func removeField(parent *yaml.RNode, key string) {
	_, _ = yaml.Clear(key).Filter(parent) // It fails only if parent is no mapping.
}

// setScalar keeps the comments of the value that it replaces.
func setScalar(parent *yaml.RNode, key string, value *yaml.Node) {
	existing := field(parent, key)
	if existing == nil {
		addField(parent, key, value)
		return
	}
	node := existing.YNode()
	node.Tag, node.Value, node.Style = value.Tag, value.Value, value.Style
}

// items leaves out null items, as decoding does, so that the indexes agree.
func items(parent *yaml.RNode, key string) []*yaml.Node {
	if list := field(parent, key); list != nil {
		return slices.DeleteFunc(slices.Clone(list.YNode().Content), yaml.IsYNodeTaggedNull)
	}
	return nil
}

// appendItems makes the list if it is missing, null or [].
func appendItems(parent *yaml.RNode, key string, added ...*yaml.Node) {
	if field(parent, key) == nil {
		addField(parent, key, new(yaml.Node))
	}
	list := field(parent, key).YNode()
	if len(list.Content) == 0 {
		// The encoder writes a block's comment only if it is on the key.
		name := parent.Field(key).Key.YNode()
		name.LineComment += list.LineComment
		*list = yaml.Node{Kind: yaml.SequenceNode}
	}
	list.Content = append(list.Content, added...)
}

func removeItem(parent *yaml.RNode, key string, item *yaml.Node) {
	if list := field(parent, key); list != nil {
		list.YNode().Content = slices.DeleteFunc(list.YNode().Content, func(other *yaml.Node) bool { return other == item })
	}
}

// wordsOf returns a container's command and arguments.
func wordsOf(container *yaml.RNode) []*yaml.Node {
	return slices.Concat(items(container, "command"), items(container, "args"))
}

func removeWords(container *yaml.RNode, words []*yaml.Node) {
	for _, word := range words {
		removeItem(container, "command", word)
		removeItem(container, "args", word)
	}
}
