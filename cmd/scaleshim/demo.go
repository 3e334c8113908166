package main

import (
	"context"
	"fmt"
	"io"
	"net"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/demo"
	"github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func newDemo() *cobra.Command {
	provider, address, exit := "aws", defaultAddress, false
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Play a stock-out and the fallback on a simulated cloud",
		Long: `Start the real server on a simulated cloud, play a stock-out and the fallback
over gRPC, and stay up for grpcurl. It needs no credentials and no cluster.`,
		Example: `  scaleshim demo
  scaleshim demo --cloud-provider=azure --exit`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			listener, err := server.Options{}.Listen(address)
			if err != nil && !cmd.Flags().Changed("address") {
				fmt.Fprintf(cmd.OutOrStdout(), "%s is taken, so the demo uses another port.\n", address)
				listener, err = server.Options{}.Listen("127.0.0.1:0")
			}
			if err != nil {
				return err
			}
			defer listener.Close()
			return runDemo(cmd.Context(), cmd.OutOrStdout(), provider, listener, exit)
		},
	}
	addChoice(cmd, &provider, "cloud-provider", "", "the cloud to simulate", providers...)
	cmd.Flags().StringVar(&address, "address", address, "the loopback `HOST:PORT` for gRPC")
	cmd.Flags().BoolVar(&exit, "exit", false, "exit after the timeline")
	return cmd
}

func runDemo(ctx context.Context, out io.Writer, provider string, listener net.Listener, exit bool) error {
	cloud, err := rig.New(provider)
	if err != nil {
		return err
	}
	demo.Populate(cloud)
	backend, err := cloud.Backend(ctx, nil)
	if err != nil {
		return err
	}
	shim, err := server.New(backend, server.Options{PartialFillWait: server.DefaultPartialFillWait})
	if err != nil {
		return err
	}
	address := listener.Addr().String()
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()

	// Nothing waits for the server to stop: simulated machines need no guarding.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	failed := make(chan error, 1)
	go func() { failed <- shim.Serve(ctx, listener) }()
	select {
	case <-shim.Ready():
	case err := <-failed:
		return err
	}

	fmt.Fprintf(out, "The cloud (%s) is simulated and the autoscaler is scripted. The server is the real one.\n\n", provider)
	if err := demo.Play(ctx, out, externalgrpc.NewCloudProviderClient(conn), cloud); err != nil || exit {
		return err
	}
	fmt.Fprintf(out, "\nThe server stays up until Ctrl-C. Try these in another terminal:\n\n%s", demo.Hints(address))
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}
