package deploy

import (
	"slices"
	"strings"
	"testing"
)

// A new top-level package would otherwise break only the image.
func TestTheImagesContextHoldsEveryPackage(t *testing.T) {
	const module = "github.com/scaleshim/scaleshim/"
	rules := strings.Split(read(t, repoPath(".dockerignore")), "\n")
	for name := range strings.FieldsSeq(run(t, "", "go", "list", "-deps", module+"cmd/scaleshim")) {
		if path, ours := strings.CutPrefix(name, module); ours {
			if top, _, _ := strings.Cut(path, "/"); !slices.Contains(rules, "!"+top) {
				t.Errorf("the binary needs %s: add !%s to .dockerignore", path, top)
			}
		}
	}
}
