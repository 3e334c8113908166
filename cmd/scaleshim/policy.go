package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/sources"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/internal/backend/permit"
)

func newPolicy() *cobra.Command {
	var (
		flags   serveFlags
		parking bool
		scope   = "resource-group"
	)
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Print the least IAM policy or Azure role for serve's flags",
		Long: `Print the permissions that serve needs with the same flags, as JSON for the
cloud's CLI or for Terraform. On AWS, writes are limited to the groups that the
flags choose. Azure needs two roles: see --scope. With --sources it prints one
document that holds each source's, and what assuming its role needs. It calls nothing.`,
		Example: `  scaleshim policy --cloud-provider=aws --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/prod
  scaleshim policy --cloud-provider=aws --read-only --prices
  ARM_SUBSCRIPTION_ID=... ARM_RESOURCE_GROUP=prod-nodes scaleshim policy --cloud-provider=azure --parking`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			azure := flags.provider == "azure"
			switch err := flags.validateForAnyGroups(); {
			case err != nil:
				return err
			case !azure && (parking || cmd.Flags().Changed("scope")):
				return errors.New("--parking and --scope are only for --cloud-provider=azure: drop them")
			case flags.sourcesFile != "" && cmd.Flags().Changed("scope"):
				return errors.New("with --sources, both roles of each source are printed: drop --scope")
			case parking && flags.server.ReadOnly:
				return errors.New("--parking writes to the cloud, which --read-only forbids: drop one or the other")
			}
			uses := usesOf(cmd, flags.server.ReadOnly, parking)
			if flags.sourcesFile != "" {
				return printSourcePolicies(cmd.OutOrStdout(), flags, uses)
			}
			if !azure {
				policy, err := asg.LeastPolicy(flags.nodes, flags.discovery, uses)
				if err != nil {
					return err
				}
				return printJSON(cmd.OutOrStdout(), policy)
			}
			roles, err := azureRolesOf(sources.Source{Nodes: flags.nodes, Discovery: flags.discovery}, flags.cloudConfig, uses)
			if err != nil {
				return err
			}
			if scope == "subscription" {
				return printJSON(cmd.OutOrStdout(), roles.SubscriptionRole)
			}
			fmt.Fprintln(cmd.ErrOrStderr(), "This role is for the resource group. The identity also needs the one that --scope=subscription prints.")
			return printJSON(cmd.OutOrStdout(), roles.ResourceGroupRole)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&parking, "parking", false, "on Azure, allow parking, for a set that opts in by its tag")
	addChoice(cmd, &scope, "scope", "", "on Azure, which of the two roles to print", "resource-group", "subscription")
	return cmd
}

func printSourcePolicies(out io.Writer, flags serveFlags, uses permit.Use) error {
	all, err := flags.sources()
	if err != nil {
		return err
	}
	if flags.provider == "azure" {
		roles, err := azureRolesFor(all, flags.cloudConfig, uses)
		if err != nil {
			return err
		}
		return printJSON(out, roles)
	}
	policies, err := awsPoliciesFor(all, uses)
	if err != nil {
		return err
	}
	return printJSON(out, policies)
}

// usesOf leaves prices out unless they are asked for, since only the price expander needs them.
func usesOf(cmd *cobra.Command, readOnly, parking bool) permit.Use {
	is := func(name, value string) bool {
		return cmd.Flags().Changed(name) && cmd.Flag(name).Value.String() == value
	}
	uses := permit.Read
	for use, wanted := range map[permit.Use]bool{
		permit.Price:   is("prices", "true"),
		permit.Scale:   !readOnly,
		permit.Protect: !readOnly && !is("scale-in-protection", "false"),
		permit.Park:    parking,
	} {
		if wanted {
			uses |= use
		}
	}
	return uses
}

func printJSON[T any](out io.Writer, document T) error {
	encoded, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, terminal.JSON(string(encoded)))
	return err
}
