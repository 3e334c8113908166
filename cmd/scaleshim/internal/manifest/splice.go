package manifest

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// lines are a YAML source's, each with its ending. kyaml's encoder drops blank
// lines and has its own indentation, so it writes only the entries that changed,
// and the rest is copied from here.
type lines []string

var (
	// YAML ends a line at three more characters than Go does.
	wholeLine = regexp.MustCompile(`[^\n\x{85}\x{2028}\x{2029}]*[\n\x{85}\x{2028}\x{2029}]`)
	separator = regexp.MustCompile(`^(---|\.\.\.)\s`)
)

func splitLines(source string) lines {
	return wholeLine.FindAllString(strings.TrimSuffix(source, "\n")+"\n", -1)
}

func (l lines) text(from, to int) string { return strings.Join(l[from:to], "") }

// extent returns the lines from a document's first key to the next separator.
func (l lines) extent(root *yaml.Node) (start, end int) {
	start = root.Line - 1
	for end = start + 1; end < len(l) && !separator.MatchString(l[end]); {
		end++
	}
	return start, end
}

// rewrite returns an edited document, and those that were added after it.
func (l lines) rewrite(d *document, start, end int) (string, error) {
	w := writer{lines: l, style: sequenceStyle(d.original)}
	if isBlock(d.original) {
		w.copy(start, l.entries(d.original)[0].start)
		w.collection(d.original, d.edited, end)
	}
	// Lines cannot be kept in flow style, or where an alias shares an edited part.
	if !reads(w.out.String(), d.edited) {
		w.out.Reset()
		if separator.MatchString(l[start]) {
			w.out.WriteString("---\n")
		}
		// These lie above start, and are copied.
		if d.edited.HeadComment = ""; isBlock(d.original) {
			d.edited.Content[0].HeadComment = ""
		}
		w.encode(d.edited, "", 0)
		// The parser gives some of the closing comments to no node of the tree.
		for _, line := range l[l.contentEnd(entry{start: start}, end):end] {
			if !strings.Contains(w.out.String(), line) {
				w.out.WriteString(line)
			}
		}
	}
	if !reads(w.out.String(), d.edited) {
		return "", errors.New("the edited object cannot be written as YAML without changing its meaning")
	}
	for _, object := range d.added {
		w.out.WriteString("---\n")
		w.encode(object, "", 0)
	}
	return w.out.String(), w.err
}

func reads(source string, want *yaml.Node) bool {
	roots, err := parseYAML(source)
	return err == nil && len(roots) == 1 && sameValue(roots[0], want)
}

func isBlock(node *yaml.Node) bool { return len(node.Content) > 0 && node.Style&yaml.FlowStyle == 0 }

// entry is a key and its value, or an item of a sequence, which has no key.
type entry struct {
	key, value *yaml.Node
	// start is the entry's first line, and indent the column of its key or dash.
	start, indent int
}

func entriesOf(collection *yaml.Node) (entries []entry) {
	if collection.Kind == yaml.SequenceNode {
		for _, item := range collection.Content {
			entries = append(entries, entry{value: item})
		}
		return entries
	}
	for pair := range slices.Chunk(collection.Content, 2) {
		entries = append(entries, entry{key: pair[0], value: pair[1]})
	}
	return entries
}

// entries also finds each one in the source.
func (l lines) entries(collection *yaml.Node) []entry {
	entries := entriesOf(collection)
	for i := range entries {
		e := &entries[i]
		if e.key != nil {
			e.start, e.indent = e.key.Line-1, e.key.Column-1
			continue
		}
		// A dash may stand alone, on a line above its item.
		for e.start = e.value.Line - 1; e.start > 0 && !strings.HasPrefix(strings.TrimSpace(l[e.start]), "-"); {
			e.start--
		}
		e.indent = indentOf(l[e.start])
	}
	return entries
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// is tells whether other is this entry, perhaps edited. An item is known by where it was read.
func (e entry) is(other entry) bool {
	if e.key != nil {
		return e.key.Value == other.key.Value
	}
	return e.value.Line == other.value.Line && e.value.Column == other.value.Column
}

// alone returns a collection that holds only this entry.
func (e entry) alone() *yaml.Node {
	if e.key == nil {
		return &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{e.value}}
	}
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{e.key, e.value}}
}

// contentEnd leaves out the blank lines and comments between an entry and the next.
func (l lines) contentEnd(e entry, next int) int {
	for ; next > e.start+1; next-- {
		line := strings.TrimSpace(l[next-1])
		if line != "" && (line[0] != '#' || indentOf(l[next-1]) > e.indent) {
			break
		}
	}
	return next
}

type writer struct {
	lines lines
	style yaml.SequenceIndentStyle
	out   strings.Builder
	err   error
}

func (w *writer) copy(from, to int) { w.out.WriteString(w.lines.text(from, to)) }

// collection writes from the first entry of a block up to the line end. New entries go last.
func (w *writer) collection(before, after *yaml.Node, end int) {
	old, edited := w.lines.entries(before), entriesOf(after)
	for i, e := range old {
		next := end
		if i+1 < len(old) {
			next = old[i+1].start
		}
		contentEnd := w.lines.contentEnd(e, next)
		if at := slices.IndexFunc(edited, e.is); at >= 0 {
			w.entry(e, edited[at], contentEnd)
			edited = slices.Delete(edited, at, at+1)
		} else if e.key == nil {
			w.dropComment(e.value.HeadComment)
		}
		if i+1 == len(old) {
			for _, added := range edited {
				w.encode(added.alone(), strings.Repeat(" ", e.indent), e.indent)
			}
		}
		w.copy(contentEnd, next)
	}
}

// dropComment takes back the comment above a removed item, since it travels with the item.
func (w *writer) dropComment(comment string) {
	kept := w.out.String()
	for _, line := range slices.Backward(strings.Split(comment, "\n")) {
		start := strings.LastIndexByte(strings.TrimSuffix(kept, "\n"), '\n') + 1
		if line == "" || strings.TrimSpace(kept[start:]) != strings.TrimSpace(line) {
			break
		}
		kept = kept[:start]
	}
	w.out.Reset()
	w.out.WriteString(kept)
}

func (w *writer) entry(before, after entry, end int) {
	switch {
	case sameValue(before.value, after.value):
		w.copy(before.start, end)
	case isBlock(before.value) && isBlock(after.value) && before.value.Kind == after.value.Kind:
		w.copy(before.start, w.lines.entries(before.value)[0].start)
		w.collection(before.value, after.value, end)
	default:
		// The comments above and below are copied with the neighbouring lines.
		replacement := yaml.CopyYNode(after.alone())
		for _, node := range replacement.Content {
			node.HeadComment, node.FootComment = "", ""
		}
		w.encode(replacement, w.lines[before.start][:before.indent], before.indent)
	}
}

// encode indents a tree. Its first line gets the prefix, which may hold a dash.
func (w *writer) encode(node *yaml.Node, prefix string, indent int) {
	encoded, err := yaml.MarshalWithOptions(node, &yaml.EncoderOptions{SeqIndent: w.style})
	w.err = errors.Join(w.err, err)
	for line := range strings.Lines(string(encoded)) {
		if line != "\n" {
			w.out.WriteString(prefix)
		}
		w.out.WriteString(line)
		prefix = strings.Repeat(" ", indent)
	}
}
