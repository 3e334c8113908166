package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/statusview"
	"github.com/scaleshim/scaleshim/proto/debug"
)

func newWhy() *cobra.Command {
	var (
		client statusClient
		output = "table"
	)
	cmd := &cobra.Command{
		Use:   "why [NAMESPACE/]POD",
		Short: "Show why a pod is waiting for a Node",
		Long: `Ask a running scaleshim about a pod that has no Node. For each group, it says whether the
pod fits a new Node, and whether the group can grow. Without a namespace, it takes the
pod in "default", or else the only waiting pod of that name.`,
		Example: `  scaleshim why training/worker-0
  kubectl -n kube-system exec deploy/cluster-autoscaler -c scaleshim -- scaleshim why web-5d9c -o json`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := parsePod(args[0])
			if err != nil {
				return err
			}
			ask := func(ctx context.Context, conn *grpc.ClientConn) (*debug.WhyResponse, error) {
				return debug.NewDebugClient(conn).Why(ctx, request)
			}
			return showReply(cmd, &client, output, ask, statusview.Why)
		},
	}
	addChoice(cmd, &output, "output", "o", "the form of the output", "table", "json")
	client.addTo(cmd)
	return cmd
}

func parsePod(arg string) (*debug.WhyRequest, error) {
	request := &debug.WhyRequest{Name: arg}
	var problems []string
	if namespace, name, hasNamespace := strings.Cut(arg, "/"); hasNamespace {
		request = &debug.WhyRequest{Namespace: namespace, Name: name}
		problems = validation.IsDNS1123Label(namespace)
	}
	if len(problems)+len(validation.IsDNS1123Subdomain(request.GetName())) > 0 {
		return nil, fmt.Errorf("%.100q names no pod: give POD or NAMESPACE/POD, as kubectl get pods shows them", arg)
	}
	return request, nil
}
