// Command scaleshim serves Cluster Autoscaler's externalgrpc protocol for AWS Auto
// Scaling groups and Azure scale sets.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
)

// defaultAddress is where serve and demo listen, and where status calls.
const defaultAddress = "127.0.0.1:8086"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal starts a graceful stop, and a second one ends the process.
	context.AfterFunc(ctx, stop)
	if err := newRoot().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "scaleshim:", terminal.Lines(err.Error()))
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "scaleshim",
		Short: "Cluster Autoscaler's externalgrpc provider for AWS and Azure",
		Long: `scaleshim runs beside an unmodified Cluster Autoscaler. When the cloud does not
deliver a node, it tells the autoscaler why, so that it backs off and moves on.`,
		Example: `  scaleshim demo
  scaleshim doctor --cloud-provider=aws --nodes=0:10:workers
  scaleshim inject --image=registry.example/scaleshim:v1 < autoscaler.yaml
  scaleshim serve --cloud-provider=aws --nodes=0:10:workers
  scaleshim status
  scaleshim why training/worker-0
  scaleshim events --since=12h`,
		Version:       currentVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(newServe(), newDemo(), newStatus(), newWhy(), newEvents(), newReport(), newDoctor(), newInject(), newPolicy(), newVerify(), newVersion())
	return root
}
