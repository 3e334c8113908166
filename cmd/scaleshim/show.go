package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/statusview"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

const watchEvery = 2 * time.Second

// show prints what render returns, once or until it is interrupted. A watch rides out a
// restart of the server, but not a first call that fails.
func show(cmd *cobra.Command, watch bool, render func(context.Context) (string, error)) error {
	ctx := cmd.Context()
	for first := true; ; first = false {
		switch text, err := render(ctx); {
		case err == nil:
			fmt.Fprint(cmd.OutOrStdout(), text)
		case first:
			return err
		case ctx.Err() == nil:
			fmt.Fprintln(cmd.ErrOrStderr(), terminal.Line(err.Error()))
		}
		if !watch || wait.Sleep(ctx, watchEvery) != nil {
			return nil //nolint:nilerr // An interrupt is how a watch ends.
		}
	}
}

// showReply makes one call, and prints its reply as a table or as JSON.
func showReply[R proto.Message](cmd *cobra.Command, client *statusClient, output string,
	ask func(context.Context, *grpc.ClientConn) (R, error), table func(R) string,
) error {
	return show(cmd, false, func(ctx context.Context) (string, error) {
		var reply R
		err := client.call(ctx, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
			reply, err = ask(ctx, conn)
			return err
		})
		switch {
		case err != nil:
			return "", err
		case output == "json":
			return statusview.JSON(reply, false)
		}
		return table(reply), nil
	})
}
