package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/scaleshim/scaleshim/sim/manual"
)

func TestTheManualHasEveryCommandAndFlag(t *testing.T) {
	// A command that has all the flags of one of these says so, and lists only its others.
	var client statusClient
	caller := &cobra.Command{}
	client.addTo(caller)
	shared := []struct {
		flags    *pflag.FlagSet
		listedBy string
		says     string
	}{
		{newServe().Flags(), "serve", " It also takes the flags of `serve`."},
		{caller.Flags(), "status", " It also takes `--address` and the TLS flags of `status`."},
	}

	var sections []string
	for _, command := range newRoot().Commands() {
		about, flags := command.Short+".", visible(command.Flags())
		for _, set := range shared {
			inSet := func(flag *pflag.Flag) bool {
				other := set.flags.Lookup(flag.Name)
				return other != nil && other.Usage == flag.Usage
			}
			others := slices.DeleteFunc(slices.Clone(flags), inSet)
			if command.Name() != set.listedBy && len(flags)-len(others) == len(visible(set.flags)) {
				about, flags = about+set.says, others
			}
		}
		sections = append(sections, fmt.Sprintf("## %s\n\n`scaleshim %s`: %s\n%s", command.Name(), command.Use, about, flagTable(flags)))
	}
	manual.Generated(t, "../../docs/flags.md", strings.Join(sections, "\n"))
}

func visible(set *pflag.FlagSet) (flags []*pflag.Flag) {
	set.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			flags = append(flags, flag)
		}
	})
	return flags
}

func flagTable(flags []*pflag.Flag) string {
	if len(flags) == 0 {
		return ""
	}
	table := "\n| Flag | Default | Meaning |\n|---|---|---|\n"
	for _, flag := range flags {
		value, usage := pflag.UnquoteUsage(flag)
		name := "`" + strings.TrimSuffix("--"+flag.Name+"="+value, "=") + "`"
		if flag.Shorthand != "" {
			name += ", `-" + flag.Shorthand + "`"
		}
		byDefault := ""
		if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
			byDefault = "`" + flag.DefValue + "`"
		}
		table += manual.Row(name, byDefault, usage)
	}
	return table
}
