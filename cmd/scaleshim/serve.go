package main

import (
	"context"
	"io"
	"net"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/cobra"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/callmetrics"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/server"
)

func newServe() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the groups of one cloud to Cluster Autoscaler",
		Long: `Serve the groups of one cloud to a Cluster Autoscaler that runs with
--cloud-provider=externalgrpc. The first four flags take the same values as on
its in-tree providers. Credentials come from the cloud SDK's usual sources.`,
		Example: `  scaleshim serve --cloud-provider=aws \
    --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/prod

  scaleshim serve --cloud-provider=azure --cloud-config=azure.json --nodes=1:20:workers

  scaleshim serve --read-only --cloud-provider=aws --nodes=0:10:workers`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			flags.server.CommandLine = &server.CommandLine{Flags: setFlags(cmd.Flags())}
			return serve(cmd.Context(), cmd.ErrOrStderr(), flags)
		},
	}
	flags.addTo(cmd)
	return cmd
}

func serve(ctx context.Context, logTo io.Writer, flags serveFlags) error {
	if err := flags.prepare(); err != nil {
		return err
	}
	sources, err := flags.sources()
	if err != nil {
		return err
	}
	if flags.logFormat == "json" {
		logTo = terminal.JSONLines(logTo)
	}
	log, err := flags.logger(logTo)
	if err != nil {
		return err
	}
	var listeners []net.Listener
	for i, address := range flags.addresses() {
		listener, err := flags.server.Listen(address)
		if err != nil {
			return err
		}
		defer listener.Close()
		if i > 0 && !flags.extraAddressWrites {
			listener = server.ReadsOnly(listener)
		}
		listeners = append(listeners, listener)
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), buildInfo())
	observe := func(source string) func(cloud.Call) {
		if flags.sourcesFile == "" {
			return callmetrics.New(registry)
		}
		return callmetrics.New(prometheus.WrapRegistererWith(prometheus.Labels{"source": source}, registry))
	}
	// The backends are still needed after a signal, to guard a lowered size.
	backend, further, err := flags.backendMaker(observe).all(context.WithoutCancel(ctx), sources)
	if err != nil {
		return err
	}
	flags.server.Sources = further
	flags.server.Logger, flags.server.Registry = log, registry
	shim, err := server.New(backend, flags.server)
	if err != nil {
		return err
	}
	if flags.metricsAddress != "" {
		stop, err := serveHTTP(log, flags.metricsAddress, shim.Handler())
		if err != nil {
			return err
		}
		defer stop()
	}

	for _, listener := range listeners {
		log.Info("serving gRPC", "address", listener.Addr().String(), "cloud", flags.provider,
			"tls", flags.server.TLS != server.TLSFiles{}, "readOnly", flags.server.ReadOnly, "version", currentVersion())
	}
	if flags.server.Insecure && !flags.server.ReadOnly {
		log.Warn("--insecure lets anyone who reaches the port delete machines")
	}
	if err := shim.ServeAll(ctx, listeners...); err != nil {
		return err
	}
	log.Info("stopped")
	return nil
}

func buildInfo() prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "scaleshim_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": currentVersion()},
	}, func() float64 { return 1 })
}
