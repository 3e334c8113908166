package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// setFlags returns the flags that were given, each as --NAME=VALUE.
func setFlags(flags *pflag.FlagSet) (args []string) {
	flags.Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if repeated, ok := flag.Value.(pflag.SliceValue); ok {
			values = repeated.GetSlice()
		}
		for _, value := range values {
			args = append(args, "--"+flag.Name+"="+value)
		}
	})
	return args
}

// adoptFlags sets a running server's flags, but for those that are set already.
func adoptFlags(ctx context.Context, flags *pflag.FlagSet, client *statusClient) error {
	args, err := client.flags(ctx)
	if err != nil {
		return err
	}
	args = slices.DeleteFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		return flags.Changed(name)
	})
	if err := flags.Parse(args); err != nil {
		return fmt.Errorf("taking the server's flags: %w; run the same version as the server", err)
	}
	return nil
}
