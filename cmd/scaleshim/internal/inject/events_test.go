package inject_test

import (
	"testing"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/inject"
)

func TestPodEventsAreOnWithTheLeastRole(t *testing.T) {
	const role = "name: scaleshim-events.ops.scaler\n"
	passing := func(flag string) inject.Options {
		return with(full, func(o *inject.Options) { o.Flags = []string{flag} })
	}
	off := convert(t, parker(t), passing("--pod-events=false"))
	for name, c := range map[string]struct {
		input        string
		options      inject.Options
		flags, roles int
		note         string
	}{
		"by default":          {parker(t), full, 1, 3, "added a role"},
		"turned off":          {parker(t), passing("--pod-events=false"), 1, 0, "gave scaleshim the flags"},
		"turned on later":     {off, passing("--pod-events"), 1, 3, "added a role"},
		"read-only":           {parker(t), readOnly, 0, 0, "read-only"},
		"no namespace":        {parker(t, "  namespace: ops\n", ""), full, 1, 0, "pass --namespace"},
		"a given namespace":   {parker(t, "  namespace: ops\n", ""), with(full, func(o *inject.Options) { o.Namespace = "ops" }), 1, 3, "added a role"},
		"the default account": {parker(t, "      serviceAccountName: scaler\n", ""), full, 1, 0, "default service account"},
		"another cluster":     {parker(t, "--balancing-label=pool", "--kubernetes=https://other"), full, 0, 0, "a --kubeconfig whose user"},
	} {
		t.Run(name, func(t *testing.T) {
			wantTexts(t, convert(t, c.input, c.options), map[string]int{"--pod-events": c.flags, role: c.roles, "verbs: [list]": c.roles / 3})
			wantTexts(t, notes(t, c.input, c.options), map[string]int{c.note: 1})
		})
	}
}
