// Package manifest reads a stream of Kubernetes objects, as YAML or JSON, and
// writes it back with no change but the caller's edits.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/scaleshim/scaleshim/internal/text"
)

// Stream is a parsed input.
type Stream struct {
	source    string
	isJSON    bool
	documents []*document
}

// document is one top-level object, which may be a list of others.
type document struct {
	original *yaml.Node
	// edited is nil until Edit copies the original. Its aliases are expanded, so
	// that an edit changes one place alone.
	edited *yaml.Node
	// added are new documents that follow this one.
	added []*yaml.Node
}

// Object is a document, or an item of a list.
type Object struct {
	Kind     string
	document *document
	node     *yaml.Node
	// path is the object's index in each of the lists around it.
	path []int
}

// Parse takes any line endings, and whatever encodings text.Decode does.
func Parse(input []byte) (*Stream, error) {
	decoded, err := text.Decode(input)
	if err != nil {
		return nil, err
	}
	s := &Stream{source: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))}
	roots, isJSON := parseJSON(s.source)
	if s.isJSON = isJSON; !isJSON {
		if roots, err = parseYAML(s.source); err != nil {
			return nil, fmt.Errorf("the input is neither YAML nor JSON: %w (text that was pasted may hold tabs, non-breaking spaces or ``` lines)", err)
		}
	}
	for _, root := range roots {
		s.documents = append(s.documents, &document{original: root})
	}
	return s, nil
}

// parseYAML leaves out empty documents. Lines count from the start of the stream.
func parseYAML(source string) (roots []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(source)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return nil, err
		case !yaml.IsYNodeEmptyDoc(&document):
			roots = append(roots, document.Content[0])
		}
	}
}

// Objects returns every object, with each list replaced by its items.
func (s *Stream) Objects() (objects []Object, err error) {
	for _, d := range s.documents {
		found, err := d.objects(d.original, nil)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func (d *document) objects(node *yaml.Node, path []int) ([]Object, error) {
	if node.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: this is not a Kubernetes object, which has an apiVersion and a kind", node.Line)
	}
	var head struct {
		Kind  string
		Items yaml.Node
	}
	if err := node.Decode(&head); err != nil {
		return nil, fmt.Errorf("%w\nis a --- missing between two objects?", err)
	}
	if !strings.HasSuffix(head.Kind, "List") || head.Items.Kind != yaml.SequenceNode {
		return []Object{{head.Kind, d, node, path}}, nil
	}
	var objects []Object
	for i, item := range head.Items.Content {
		found, err := d.objects(item, append(slices.Clip(path), i))
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// Decode fills a struct from the object as it was read.
func (o Object) Decode(into any) error { return o.node.Decode(into) }

// Edit returns the object's tree, for the caller to change.
func (o Object) Edit() (*yaml.RNode, error) {
	if o.document.edited == nil {
		// Decoding refuses repeated keys, and aliases that would expand without end.
		if _, err := valueOf(o.document.original); err != nil {
			return nil, err
		}
		o.document.edited = detach(o.document.original)
	}
	return yaml.NewRNode(o.document.find(o.path)), nil
}

func (d *document) find(path []int) *yaml.Node {
	node := d.edited
	for _, i := range path {
		node = yaml.NewRNode(node).Field("items").Value.Content()[i]
	}
	return node
}

// AddBeside adds an object to the list that holds o, or else as the next
// document. Edit must have been called.
func (o Object) AddBeside(object *yaml.RNode) {
	if len(o.path) == 0 {
		o.document.added = append(o.document.added, object.YNode())
		return
	}
	items := yaml.NewRNode(o.document.find(o.path[:len(o.path)-1])).Field("items").Value.YNode()
	items.Content = append(items.Content, object.YNode())
}

// Bytes returns the stream in the format that it came in, as UTF-8 with Unix line
// endings.
func (s *Stream) Bytes() ([]byte, error) {
	if !slices.ContainsFunc(s.documents, (*document).changed) {
		return []byte(s.source), nil
	}
	if s.isJSON {
		return s.json()
	}
	lines := splitLines(s.source)
	var out bytes.Buffer
	done := 0
	for _, d := range s.documents {
		if !d.changed() {
			continue
		}
		start, end := lines.extent(d.original)
		rewritten, err := lines.rewrite(d, start, end)
		if err != nil {
			return nil, err
		}
		out.WriteString(lines.text(done, start) + rewritten)
		done = end
	}
	out.WriteString(lines.text(done, len(lines)))
	return out.Bytes(), nil
}

func (d *document) changed() bool {
	return d.edited != nil && (len(d.added) > 0 || !sameValue(d.original, d.edited))
}
