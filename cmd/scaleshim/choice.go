package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// choice is a flag that takes one of a few words.
type choice struct {
	target *string
	words  []string
}

// addChoice defines the flag, with completion. Its default is what target holds.
func addChoice(cmd *cobra.Command, target *string, name, shorthand, usage string, words ...string) {
	cmd.Flags().VarP(choice{target, words}, name, shorthand, usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

func (c choice) Set(text string) error {
	word := strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(c.words, word) {
		return fmt.Errorf("it must be one of %s", strings.Join(c.words, ", "))
	}
	*c.target = word
	return nil
}

func (c choice) String() string { return *c.target }

func (c choice) Type() string { return strings.Join(c.words, "|") }
