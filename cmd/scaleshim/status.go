package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/statusview"
)

func newStatus() *cobra.Command {
	var (
		client        statusClient
		output, watch = "table", false
	)
	cmd := &cobra.Command{
		Use:   "status [GROUP]",
		Short: "Show why a group is or is not growing",
		Long: `Ask a running scaleshim about its groups. With a group's name, also list its
placeholders and machines, and the time that each has left to join.`,
		Example: `  scaleshim status
  scaleshim status workers --watch
  kubectl -n kube-system exec deploy/cluster-autoscaler -c scaleshim -- scaleshim status -o json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: client.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			view := statusView{client: &client, json: output == "json", watching: watch}
			if len(args) > 0 {
				view.group = args[0]
			}
			return show(cmd, watch, view.render)
		},
	}
	addChoice(cmd, &output, "output", "o", "the form of the output", "table", "json")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "print again every "+watchEvery.String()+"; JSON then takes one line each time")
	client.addTo(cmd)
	return cmd
}

type statusView struct {
	client         *statusClient
	group          string
	json, watching bool
}

func (v statusView) render(ctx context.Context) (string, error) {
	status, err := v.client.status(ctx, v.group)
	switch {
	case err != nil:
		return "", err
	case v.json:
		return statusview.JSON(status, v.watching)
	case v.watching:
		return time.Now().Format(time.TimeOnly) + "\n" + statusview.Table(status) + "\n", nil
	}
	return statusview.Table(status), nil
}
