package inject_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/inject"
)

// numbered repeats a format, which takes a line's number and that of the line before.
func numbered(format string, n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, format, i+1, i)
	}
	return lines.String()
}

func TestAnOutsizeInputGetsAShortRefusal(t *testing.T) {
	azure := sample(t, "azure")
	for name, c := range map[string]struct{ input, cause string }{
		"no separators":       {strings.Repeat(azure, 1000), "--- missing"},
		"a dump":              {strings.Repeat(azure+"---\n", 5000), "over 4 MiB"},
		"a repeated label":    {edited(t, "azure", "      app: autoscaler\n", strings.Repeat("      app: a\n", 5000)), "already defined"},
		"countless keys":      {azure + numbered("k%[1]d: %[2]d\n", 50000), "keys"},
		"countless mistakes":  {edited(t, "azure", "initContainers: []", "initContainers: ["+strings.Repeat("a,", 1000)+"]"), `want a mapping, not the text "a"`},
		"countless flags":     {edited(t, "azure", "--balancing-label=pool", strings.Repeat("--log-format=json,", 5000)), "items"},
		"aliases that double": {azure + "k0: &k0 " + strings.Repeat("x", 1000) + "\n" + numbered("k%[1]d: &k%[1]d [*k%[2]d, *k%[2]d]\n", 60), "too many values"},
		"deep JSON":           {`{"a":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}", "levels"},
		"a long value":        {edited(t, "aws", "provider=aws", "provider="+strings.Repeat("x", 1<<16)), "only aws and azure"},
		"variables that double": {edited(t, "azure", "provider, azure", "provider, $(V60)", "        env:\n",
			"        env:\n        - {name: V0, value: x}\n"+numbered("        - {name: V%[1]d, value: $(V%[2]d)$(V%[2]d)}\n", 60)), "--cloud-provider"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := inject.Convert([]byte(c.input), full)
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), c.cause) || len(err.Error()) > 1100 {
			t.Errorf("%s: got %.2000v, want a few lines with %q", name, err, c.cause)
		}
		if mib := (after.TotalAlloc - before.TotalAlloc) >> 20; mib > 128 {
			t.Errorf("%s: it allocated %d MiB", name, mib)
		}
	}
}
