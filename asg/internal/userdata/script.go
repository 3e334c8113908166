package userdata

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// unknown stands for text that only the running machine knows, such as a command's output.
// No label or taint can contain it, and YAML takes it as plain text.
const unknown = "\uFFFD"

// script reads the arguments, the variables and the here-documents of a shell script.
func (r *reader) script(content string) (isScript bool) {
	file, err := syntax.NewParser().Parse(strings.NewReader(content), "")
	if err != nil {
		return false
	}
	syntax.Walk(file, r.visit)
	return true
}

func (r *reader) visit(node syntax.Node) (descend bool) {
	switch node := node.(type) {
	case *syntax.IfClause, *syntax.CaseClause:
		r.branches(node)
		return false
	case *syntax.BinaryCmd:
		if node.Op == syntax.AndStmt || node.Op == syntax.OrStmt {
			syntax.Walk(node.X, r.visit)
			r.branches(node.Y)
			return false
		}
	case *syntax.Assign:
		r.assign(node)
	case *syntax.CallExpr:
		for _, assignment := range node.Assigns {
			r.assign(assignment)
		}
		r.flags(r.words(node.Args))
		return false
	case *syntax.Redirect:
		if node.Hdoc != nil {
			r.document(r.expand(node.Hdoc.Parts))
		}
	}
	return true
}

// branches reads commands that may not run.
func (r *reader) branches(root syntax.Node) {
	before := r.conditional
	r.conditional = true
	syntax.Walk(root, func(node syntax.Node) bool { return node == root || r.visit(node) })
	r.conditional = before
}

// assign also reads the value, since the kubelet's flags often reach it through the environment.
func (r *reader) assign(assignment *syntax.Assign) {
	var words []*syntax.Word
	switch {
	case assignment.Name == nil:
		return
	case assignment.Value != nil:
		words = append(words, assignment.Value)
	case assignment.Array != nil:
		for _, element := range assignment.Array.Elems {
			words = append(words, element.Value)
		}
	case assignment.Naked:
		return // As in "export NAME", which keeps the value.
	}
	name, value := assignment.Name.Value, r.words(words)
	if assignment.Append {
		separator := ""
		if assignment.Array != nil {
			separator = " "
		}
		value = r.take(r.variables[name]) + separator + value
	}
	r.variable(name, value)
	if r.conditional {
		// Which taint a later command gives would depend on the branch.
		value = taintEffect.ReplaceAllString(value, unknown)
	}
	r.variables[name] = value
}

func (r *reader) words(words []*syntax.Word) string {
	var texts []string
	for _, word := range words {
		if word != nil {
			texts = append(texts, r.expand(word.Parts))
		}
	}
	return strings.Join(texts, " ")
}

// expand fills in the variables that the script itself has set. The library's own expansion
// would take what it does not know for empty, which makes a wrong label out of an unknown one.
func (r *reader) expand(parts []syntax.WordPart) string {
	var expanded strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			expanded.WriteString(part.Value)
		case *syntax.SglQuoted:
			expanded.WriteString(part.Value)
		case *syntax.DblQuoted:
			expanded.WriteString(r.expand(part.Parts))
		case *syntax.ParamExp:
			expanded.WriteString(r.valueOf(part))
		default:
			expanded.WriteString(unknown)
		}
	}
	return expanded.String()
}

func (r *reader) valueOf(use *syntax.ParamExp) string {
	isEdited := use.Excl || use.Length || use.Slice != nil || use.Repl != nil || use.Exp != nil
	if use.Param == nil || isEdited {
		return unknown
	}
	value, isSet := r.variables[use.Param.Value]
	if !isSet {
		return unknown
	}
	return r.take(value)
}
