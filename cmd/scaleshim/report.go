package main

import (
	"context"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/statusview"
	"github.com/scaleshim/scaleshim/proto/debug"
)

func newReport() *cobra.Command {
	var (
		client statusClient
		output = "table"
	)
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Show how well each group has delivered",
		Long: `Ask a running scaleshim what each group was asked for and delivered since it started,
how long that took, and for how long the group could not grow. A read-only one lists the
cloud's failures, and how long the size then stayed above the machines.`,
		Example: `  scaleshim report
  kubectl -n kube-system exec deploy/cluster-autoscaler -c scaleshim -- scaleshim report -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ask := func(ctx context.Context, conn *grpc.ClientConn) (*debug.ReportResponse, error) {
				return debug.NewRecordsClient(conn).Report(ctx, &debug.ReportRequest{})
			}
			return showReply(cmd, &client, output, ask, statusview.Report)
		},
	}
	addChoice(cmd, &output, "output", "o", "the form of the output", "table", "json")
	client.addTo(cmd)
	return cmd
}
