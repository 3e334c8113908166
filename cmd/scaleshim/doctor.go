package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/doctor"
	"github.com/scaleshim/scaleshim/proto/debug"
	"github.com/scaleshim/scaleshim/server"
)

func newDoctor() *cobra.Command {
	var (
		flags      serveFlags
		timeout    time.Duration
		output     = "text"
		fromServer bool
		client     = statusClient{prefix: "server-"}
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check credentials, permissions, groups and tags",
		Long: `Read the cloud as serve would with the same flags, and report what is wrong and
how to fix it. In a pod, or with --kubeconfig, it also reads the cluster's Nodes.
It writes nothing and opens no port. The exit status is 1 if it finds an error.`,
		Example: `  scaleshim doctor --cloud-provider=aws --nodes=0:10:workers
  scaleshim doctor --cloud-provider=azure --cloud-config=azure.json --node-group-auto-discovery=label:cluster=prod
  kubectl -n kube-system exec deploy/cluster-autoscaler -c scaleshim -- scaleshim doctor --from-server -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			var (
				report doctor.Report
				err    error
			)
			var running doctor.Server
			if fromServer {
				running = client.status
				err = adoptFlags(ctx, cmd.Flags(), &client)
			}
			if err == nil {
				report, err = examine(ctx, flags, running)
			}
			if err == nil && fromServer {
				var status *debug.StatusResponse
				status, err = client.status(cmd.Context(), "")
				report.AddServer(status)
			}
			return printReport(cmd.OutOrStdout(), report, err, output == "json")
		},
	}
	flags.addTo(cmd)
	cmd.Flags().DurationVar(&timeout, "timeout", 2*time.Minute, "how long to wait for the cloud")
	addChoice(cmd, &output, "output", "o", "the form of the output", "text", "json")
	cmd.Flags().BoolVar(&fromServer, "from-server", false, "take the flags that are not given here from a running scaleshim, and ask it what it has learned and which groups cannot grow")
	client.addTo(cmd)
	return cmd
}

func examine(ctx context.Context, flags serveFlags, running doctor.Server) (doctor.Report, error) {
	invalid := flags.prepare()
	for _, address := range flags.addresses() {
		invalid = cmp.Or(invalid, flags.server.CheckAddress(address))
	}
	if invalid != nil {
		return doctor.Report{}, invalid
	}
	// Most clusters never ask for a price, and need neither the permissions nor the route.
	flags.prices = flags.prices && flags.given("prices")
	sources, err := flags.sources()
	if err != nil {
		return doctor.Report{}, err
	}
	maker := flags.backendMaker(nil)
	backend, further, err := maker.all(ctx, sources)
	if err != nil {
		return doctor.Report{}, err
	}
	flags.server.Sources = further
	// Building the server is what checks its options and its TLS files. It must leave no file behind.
	stateDir := flags.server.StateDir
	flags.server.StateDir = ""
	if _, err := server.New(backend, flags.server); err != nil {
		return doctor.Report{}, err
	}
	options := doctor.Options{
		IgnoreOptionTags: flags.server.IgnoreOptionTags,
		TLS:              flags.server.TLS, Nodes: flags.parking.Nodes, ReadOnly: flags.server.ReadOnly, Pods: flags.server.Pods,
		Store: flags.server.Store, Sources: further, DiscoveryAlone: make(map[string]cloud.Backend),
		Cluster: flags.server.Cluster, StateDir: stateDir, Server: running,
	}
	for _, s := range sources {
		if len(s.Nodes) == 0 || len(s.Discovery) == 0 {
			continue
		}
		s.Nodes = nil
		if options.DiscoveryAlone[s.Name], err = maker.one(ctx, s); err != nil {
			return doctor.Report{}, err
		}
	}
	return doctor.Examine(ctx, backend, options), nil
}

// printReport gives a program its JSON even if the examination could not start.
func printReport(out io.Writer, report doctor.Report, startErr error, asJSON bool) error {
	if startErr != nil {
		report = doctor.NotStarted(startErr)
	}
	switch {
	case asJSON:
		document, err := report.JSON()
		if err != nil {
			return err
		}
		fmt.Fprint(out, document)
	case startErr == nil:
		fmt.Fprint(out, report)
	}
	if startErr == nil && report.Count(cloud.Error) > 0 {
		return errors.New("doctor found errors")
	}
	return startErr
}
