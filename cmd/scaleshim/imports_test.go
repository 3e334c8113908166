package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/scaleshim/scaleshim/"

// linked returns the packages in the binary, each with its imports.
func linked(t *testing.T) map[string][]string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	imports := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		names := strings.Fields(line)
		imports[names[0]] = names[1:]
	}
	return imports
}

func TestTheBinaryLinksNoTestCode(t *testing.T) {
	for importer, imports := range linked(t) {
		for _, name := range imports {
			if name == "testing" || name == "net/http/httptest" || strings.HasPrefix(name, module+"e2e") {
				t.Errorf("%s imports %s", importer, name)
			}
		}
	}
}

func TestOnlyTheDemoImportsTheSimulators(t *testing.T) {
	for importer, imports := range linked(t) {
		mayImport := importer == module+"cmd/scaleshim" || strings.HasSuffix(importer, "/demo") || strings.HasPrefix(importer, module+"sim")
		if !mayImport && slices.ContainsFunc(imports, func(name string) bool { return strings.HasPrefix(name, module+"sim") }) {
			t.Errorf("%s imports a simulator", importer)
		}
	}
}

func TestTheImageBuildGetsEveryLinkedFolder(t *testing.T) {
	ignore, err := os.ReadFile("../../.dockerignore")
	if err != nil {
		t.Fatal(err)
	}
	for name := range linked(t) {
		path, ours := strings.CutPrefix(name, module)
		if folder, _, _ := strings.Cut(path, "/"); ours && !slices.Contains(strings.Fields(string(ignore)), "!"+folder) {
			t.Errorf(".dockerignore keeps out %s", path)
		}
	}
}
