package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/inject"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/vmss"
)

func newInject() *cobra.Command {
	options := inject.Options{Serve: inject.Serve{Flags: newServe().Flags(), Check: checkServeFlags}}
	cmd := &cobra.Command{
		Use:   "inject --image=IMAGE [-- SERVE FLAGS]",
		Short: "Add scaleshim to Cluster Autoscaler's manifests",
		Long: `Read Kubernetes manifests on standard input, move the autoscaler's AWS or Azure
provider to a scaleshim sidecar, and print them. What follows -- goes to the
sidecar. It calls neither Kubernetes nor the cloud, and on an error it prints no
manifest. For Helm values, use the chart in deploy/chart instead.`,
		Example: `  scaleshim inject --image=registry.example/scaleshim:v1 -- --log-format=json < autoscaler.yaml

  kubectl -n kube-system get deploy cluster-autoscaler -o yaml |
    scaleshim inject --image=registry.example/scaleshim:v1 --read-only | kubectl apply -f -`,
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, options.Flags = args[:dash], args[dash:]
			}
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
	flags.BoolVar(&options.Parking, "parking", false, "for Azure sets that park: let scaleshim delete Nodes that have the autoscaler's taint")
	flags.StringVar(&options.Namespace, "namespace", "", "the autoscaler's `NAMESPACE`, for the roles, if the manifests name none")
	// Scripts may still pass it.
	flags.Bool("allow-host-network", false, "does nothing: a pod with hostNetwork needs no flag")
	flags.Lookup("allow-host-network").Hidden = true
	return cmd
}

// checkServeFlags is for a pod's flags, of which those with unknown variables are left out.
func checkServeFlags(args []string) error {
	var (
		flags serveFlags
		cmd   cobra.Command
	)
	flags.addTo(&cmd)
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	checkGroups := asg.CheckGroups
	if flags.provider == "azure" {
		checkGroups = vmss.CheckGroups
	}
	invalid := flags.validateForAnyGroups()
	if len(flags.nodes)+len(flags.discovery) > 0 {
		invalid = cmp.Or(invalid, checkGroups(flags.nodes, flags.discovery))
	}
	for _, address := range flags.addresses() {
		invalid = cmp.Or(invalid, flags.server.CheckAddress(address))
	}
	return invalid
}

// validateForAnyGroups is validate for a command line that need not name a group.
func (f serveFlags) validateForAnyGroups() error {
	f.nodes = []string{"0:1:any"}
	return f.validate()
}
