package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/inject"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
)

func newInject() *cobra.Command {
	var options inject.Options
	cmd := &cobra.Command{
		Use:   "inject --image=IMAGE",
		Short: "Add scaleshim to Cluster Autoscaler's manifests",
		Long: `Read Kubernetes manifests on standard input, move the autoscaler's AWS or Azure
provider to a scaleshim sidecar, and print them. Everything else stays as it was.
It calls neither Kubernetes nor the cloud, and on an error it prints no manifest.`,
		Example: `  scaleshim inject --image=registry.example/scaleshim:v1 < autoscaler.yaml > with-scaleshim.yaml

  kubectl -n kube-system get deploy cluster-autoscaler -o yaml |
    scaleshim inject --image=registry.example/scaleshim:v1 --read-only | kubectl apply -f -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 && (len(args) > 1 || args[0] != "-") {
				return fmt.Errorf("inject reads standard input: use < %s", args[0])
			}
			return options.Validate()
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			input, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), inject.MaxInput+1))
			if err != nil {
				return err
			}
			result, err := inject.Convert(input, options)
			if err != nil {
				return err
			}
			for _, note := range result.Notes {
				fmt.Fprintln(cmd.ErrOrStderr(), terminal.Line(note))
			}
			_, err = cmd.OutOrStdout().Write(result.Manifests)
			return err
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.Image, "image", "", "scaleshim's `IMAGE` (required)")
	flags.BoolVar(&options.ReadOnly, "read-only", false, "leave the autoscaler as it is, and add a scaleshim that only watches")
	flags.StringVar(&options.Region, "region", "", "the AWS `REGION`, if the manifests do not set AWS_REGION")
	flags.BoolVar(&options.AllowHostNetwork, "allow-host-network", false, "convert a pod with hostNetwork, where the node's processes can call scaleshim")
	flags.BoolVar(&options.Parking, "parking", false, "for Azure sets that park: let scaleshim delete Nodes that have the autoscaler's taint")
	flags.StringVar(&options.Namespace, "namespace", "", "the autoscaler's `NAMESPACE`, for --parking, if the manifests name none")
	return cmd
}
