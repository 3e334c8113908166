// Package manifest reads a stream of Kubernetes objects, as YAML or JSON, and writes it
// back with the caller's edits. Comments and the order of keys stay; the layout may not.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// MaxBytes is the largest input. A tree takes about 50 times the memory of its text.
const MaxBytes = 4 << 20

// PasteHint names the usual causes of a syntax error, which the parser's own words do not.
const PasteHint = "text that was pasted may hold tabs, non-breaking spaces or ``` lines"

// Stream is a parsed input.
type Stream struct {
	// Source is the input as UTF-8, with Unix line endings.
	Source string
	isJSON bool
	// Each document's Content is its own root, and then those that were added after it.
	documents []*yaml.Node
}

// Parse takes any line endings, and whatever encodings text.Decode does.
func Parse(input []byte) (*Stream, error) {
	if len(input) > MaxBytes {
		return nil, fmt.Errorf("the input is over %d MiB: pass only the autoscaler's own manifests", MaxBytes>>20)
	}
	decoded, err := text.Decode(input)
	if err != nil {
		return nil, err
	}
	s := &Stream{Source: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))}
	s.documents, s.isJSON = parseJSON(s.Source)
	if !s.isJSON {
		s.documents, err = parseYAML(s.Source)
	}
	if err != nil {
		return nil, fmt.Errorf("the input is neither YAML nor JSON: %w (%s)", err, PasteHint)
	}
	e := expander{room: maxExpanded}
	for _, document := range s.documents {
		if err := e.expand(document, 0, false); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func parseYAML(source string) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(source)); ; {
		document := new(yaml.Node)
		switch err := decoder.Decode(document); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, err
		case !yaml.IsYNodeEmptyDoc(document) || document.HeadComment+document.FootComment != "":
			documents = append(documents, document)
		}
	}
}

// Objects returns every object, with each list replaced by its items.
func (s *Stream) Objects() ([]Object, error) { return ObjectsIn(s.documents...) }

// Bytes returns the stream in the format that it came in.
func (s *Stream) Bytes() ([]byte, error) {
	if s.isJSON {
		return s.json()
	}
	var out bytes.Buffer
	options := &yaml.EncoderOptions{SeqIndent: yaml.SequenceIndentStyle(yaml.DeriveSeqIndentStyle(s.Source))}
	for _, document := range s.documents {
		comments := *document
		for _, root := range document.Content {
			comments.Content = []*yaml.Node{root}
			encoded, err := yaml.MarshalWithOptions(&comments, options)
			if err != nil {
				return nil, err
			}
			// The encoder has faults, and none of them may reach a cluster.
			again, err := parseYAML(string(encoded))
			if !yaml.IsYNodeTaggedNull(root) && (err != nil || len(again) != 1 || !same(again[0].Content[0], root)) {
				return nil, fmt.Errorf("line %d: this object cannot be written as YAML without changing its meaning: pass it as JSON", root.Line)
			}
			if out.Len() > 0 {
				out.WriteString("---\n")
			}
			out.Write(encoded)
			comments = yaml.Node{Kind: yaml.DocumentNode}
		}
	}
	return out.Bytes(), nil
}

// Object is a document, or an item of a list. An edit of its tree changes the stream.
type Object struct {
	Kind, Name, Namespace string
	Tree                  *yaml.RNode
	holder                *yaml.Node
}

// ObjectsIn returns the objects of documents or sequences.
func ObjectsIn(holders ...*yaml.Node) (objects []Object, err error) {
	for _, holder := range holders {
		for _, node := range holder.Content {
			if holder.Kind == yaml.DocumentNode && yaml.IsYNodeTaggedNull(node) {
				continue // It is all comments.
			}
			if node.Kind != yaml.MappingNode {
				return nil, fmt.Errorf("line %d: this is not a Kubernetes object, which has an apiVersion and a kind", node.Line)
			}
			if err := repeatedKey(node); err != nil {
				return nil, fmt.Errorf("%w: is a --- missing between two objects?", err)
			}
			tree := yaml.NewRNode(node)
			found := []Object{{tree.GetKind(), tree.GetName(), tree.GetNamespace(), tree, holder}}
			if items := tree.Field("items"); strings.HasSuffix(found[0].Kind, "List") && items != nil && items.Value.YNode().Kind == yaml.SequenceNode {
				found, err = ObjectsIn(items.Value.YNode())
			}
			if err != nil {
				return nil, err
			}
			objects = append(objects, found...)
		}
	}
	return objects, nil
}

// Decode fills a struct from the object. An error names only the first fault.
func (o Object) Decode(into any) error {
	if err := checkEntries(o.Tree.YNode()); err != nil {
		return err
	}
	if err := o.Tree.YNode().Decode(into); err != nil {
		return explain(err)
	}
	return nil
}

// AddBeside adds an object to the list that holds o, or else as the next document.
func (o Object) AddBeside(object *yaml.RNode) {
	o.holder.Content = append(o.holder.Content, object.YNode())
}
