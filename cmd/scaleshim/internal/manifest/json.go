package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// parseJSON reads one value or several in a row. A YAML parser would refuse some
// valid JSON, such as an escaped emoji, and kyaml's own converter sorts the keys.
func parseJSON(source string) (documents []*yaml.Node, ok bool) {
	values := json.NewDecoder(strings.NewReader(source))
	var err error
	for err == nil {
		err = values.Decode(new(json.RawMessage))
	}
	if !errors.Is(err, io.EOF) {
		return nil, false
	}
	reader := jsonReader{source: source, tokens: json.NewDecoder(strings.NewReader(source)), line: 1}
	reader.tokens.UseNumber()
	for reader.tokens.More() {
		documents = append(documents, &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{reader.value()}})
	}
	return documents, len(documents) > 0
}

// jsonReader reads JSON that is known to be valid.
type jsonReader struct {
	source string
	tokens *json.Decoder
	// line is that of the source's byte at offset.
	line   int
	offset int64
}

func (r *jsonReader) value() *yaml.Node {
	token, _ := r.tokens.Token()
	r.line += strings.Count(r.source[r.offset:r.tokens.InputOffset()], "\n")
	r.offset = r.tokens.InputOffset()
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.MappingNode
		if token == '[' {
			node.Kind = yaml.SequenceNode
		}
		for r.tokens.More() {
			node.Content = append(node.Content, r.value())
		}
		_, _ = r.tokens.Token() // The closing bracket.
	case string:
		node.Tag, node.Value = yaml.NodeTagString, token
	case json.Number:
		node.Value = token.String()
	case bool:
		node.Value = strconv.FormatBool(token)
	default:
		node.Tag, node.Value = yaml.NodeTagNull, "null"
	}
	return node
}

// json writes one value, so several objects become a List.
func (s *Stream) json() ([]byte, error) {
	var roots []*yaml.Node
	for _, d := range s.documents {
		roots = append(roots, d.Content...)
	}
	root := roots[0]
	if len(roots) > 1 {
		list := yaml.MustParse("{apiVersion: v1, kind: List, items: []}")
		list.Field("items").Value.YNode().Content = roots
		root = list.YNode()
	}
	var compact, indented bytes.Buffer
	writeJSON(&compact, root)
	if err := json.Indent(&indented, compact.Bytes(), "", "    "); err != nil {
		return nil, err
	}
	return append(indented.Bytes(), '\n'), nil
}

func writeJSON(out *bytes.Buffer, node *yaml.Node) {
	if node.Kind == yaml.ScalarNode {
		if node.ShortTag() != yaml.NodeTagString {
			out.WriteString(node.Value)
			return
		}
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(node.Value) // A buffer takes every string.
		return
	}
	brackets, separators := "[]", ",,"
	if node.Kind == yaml.MappingNode {
		brackets, separators = "{}", ",:"
	}
	out.WriteByte(brackets[0])
	for i, child := range node.Content {
		if i > 0 {
			out.WriteByte(separators[i%2])
		}
		writeJSON(out, child)
	}
	out.WriteByte(brackets[1])
}
