package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
)

// mutant takes a rule out by making its entry function return at once.
type mutant struct {
	rule                    string
	file, function, returns string
}

// apply returns the source with the early return added.
func (m mutant) apply(source []byte) ([]byte, error) {
	files := token.NewFileSet()
	parsed, err := parser.ParseFile(files, m.file, source, 0)
	if err != nil {
		return nil, err
	}
	for _, decl := range parsed.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Name.Name == m.function {
			body := files.Position(fn.Body.Lbrace).Offset + 1
			return fmt.Appendf(nil, "%s return %s;%s", source[:body], m.returns, source[body:]), nil
		}
	}
	return nil, fmt.Errorf("%s has no function %s: update the list of mutants", m.file, m.function)
}

// writeOverlay returns the path of a file for the go command's -overlay flag.
func (m mutant) writeOverlay(dir string) (string, error) {
	source, err := os.ReadFile(m.file)
	if err != nil {
		return "", fmt.Errorf("%w (run this from the module's root)", err)
	}
	mutated, err := m.apply(source)
	if err != nil {
		return "", err
	}
	replacement, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(replacement, mutated, 0o600); err != nil {
		return "", err
	}
	encoded, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{m.file: replacement}})
	if err != nil {
		return "", err
	}
	return overlay, os.WriteFile(overlay, encoded, 0o600)
}
