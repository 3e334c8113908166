package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/doctor"
	"github.com/scaleshim/scaleshim/internal/fleet"
	"github.com/scaleshim/scaleshim/server"
)

func newDoctor() *cobra.Command {
	var (
		flags   serveFlags
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check credentials, permissions, groups and tags",
		Long: `Read the cloud as serve would with the same flags, and report what is wrong and
how to mend it. It writes nothing and opens no port. The exit status is 1 if it
finds an error.`,
		Example: `  scaleshim doctor --cloud-provider=aws --nodes=0:10:workers
  scaleshim doctor --cloud-provider=azure --cloud-config=azure.json --node-group-auto-discovery=label:cluster=prod`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			return examine(ctx, cmd.OutOrStdout(), flags)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().DurationVar(&timeout, "timeout", 2*time.Minute, "how long to wait for the cloud")
	return cmd
}

func examine(ctx context.Context, out io.Writer, flags serveFlags) error {
	if err := errors.Join(flags.validate(), flags.server.CheckAddress(flags.address)); err != nil {
		return err
	}
	backend, err := flags.backend(ctx, nil)
	if err != nil {
		return err
	}
	// Building the server is what checks its options and its TLS files.
	if _, err := server.New(backend, flags.server); err != nil {
		return err
	}
	report := doctor.Examine(ctx, backend, fleet.Options{IgnoreOptionTags: flags.server.IgnoreOptionTags})
	fmt.Fprint(out, report)
	if report.Count(cloud.Error) > 0 {
		return errors.New("doctor found errors")
	}
	return nil
}
