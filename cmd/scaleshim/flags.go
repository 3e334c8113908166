package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/scaleshim/scaleshim/internal/kube/configmap"
	"github.com/scaleshim/scaleshim/internal/kube/kubenodes"
	"github.com/scaleshim/scaleshim/internal/kube/kubeview"
	"github.com/scaleshim/scaleshim/server"
)

var providers = []string{"aws", "azure"}

// serveFlags are taken by doctor too, so that a command line can be checked as it is.
type serveFlags struct {
	provider, cloudConfig, sourcesFile           string
	nodes, discovery                             []string
	callBudget                                   float64
	scaleInProtection, prices                    bool
	address, extraAddress, metricsAddress        string
	extraAddressWrites, podEvents                bool
	logLevel, logFormat                          string
	kubeconfig, stateConfigMap, autoscalerStatus string
	parking                                      server.Parking
	server                                       server.Options
	// given reports whether a flag is on the command line.
	given func(name string) bool
}

func (f *serveFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.given, flags.SortFlags = flags.Changed, false
	addChoice(cmd, &f.provider, "cloud-provider", "", "the cloud to serve (required)", providers...)
	flags.StringArrayVar(&f.nodes, "nodes", nil, "a group to serve, as `MIN:MAX:NAME`, or on Azure MIN:MAX:Deallocate:NAME to park its machines; may be repeated")
	flags.StringArrayVar(&f.discovery, "node-group-auto-discovery", nil,
		"a `SPEC` that finds groups by tag: asg:tag=KEY[=VALUE],... or label:KEY=VALUE,...; may be repeated")
	flags.StringVar(&f.cloudConfig, "cloud-config", "", "the in-tree provider's `FILE`: azure.json, or AWS service overrides")
	flags.StringVar(&f.sourcesFile, "sources", "", "a `FILE` of further regions, accounts or resource groups")
	flags.BoolVar(&f.server.ReadOnly, "read-only", false, "only watch, beside another autoscaler: never write to the cloud, and refuse calls that would")
	flags.Float64Var(&f.callBudget, "call-budget", 0,
		"the `RATE` of cloud calls a second that polling may use (default 5 on AWS, half the published limits on Azure)")
	flags.BoolVar(&f.scaleInProtection, "scale-in-protection", true,
		"on AWS, protect instances from scale-in while the size is lowered after a failure, or raised with mixed weights; =false turns that off")
	flags.BoolVar(&f.prices, "prices", true,
		"look up list prices for --expander=price: at once if given, and else at the first pricing call; =false forbids it")
	flags.DurationVar(&f.server.RegistrationTimeout, "registration-timeout", 0,
		"fail a machine that has not joined by then, so that it is deleted: keep it well above your slowest boot; only used if shorter than the autoscaler's --max-node-provision-time")
	flags.DurationVar(&f.server.PartialFillWait, "partial-fill-wait", server.DefaultPartialFillWait,
		"how long to hold a launch failure back while other machines of the group boot; 0 reports it at once")
	flags.BoolVar(&f.server.IgnoreOptionTags, "ignore-option-tags", false, "do not pass autoscaling-options tags to the autoscaler")

	flags.BoolVar(&f.podEvents, "pod-events", false, "when capacity fails, put a Warning event on the pods that wait for it")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the `FILE` with which to reach Kubernetes (default the pod's service account, and never $KUBECONFIG)")
	flags.StringVar(&f.stateConfigMap, "state-configmap", "",
		"the `[NAMESPACE/]NAME` in which notes outlive the pod (default namespace: the pod's, or kube-system with --kubeconfig)")
	flags.StringVar(&f.autoscalerStatus, "autoscaler-status", kubeview.DefaultStatus,
		"the autoscaler's status ConfigMap, as `[NAMESPACE/]NAME`; with no namespace, the pod's and kube-system are tried")
	flags.IntVar(&f.parking.Max, "max-parked", server.DefaultMaxParked, "the most parked machines in one group; 0 parks none")
	flags.DurationVar(&f.parking.MaxAge, "max-parked-age", server.DefaultMaxParkedAge, "delete a machine that has been parked for this long")

	flags.StringVar(&f.address, "address", defaultAddress, "the `ADDRESS` for gRPC: HOST:PORT or unix:PATH; any host but loopback needs TLS or --insecure")
	flags.StringVar(&f.extraAddress, "extra-address", "", "a second `ADDRESS` for gRPC that only reads, such as a port for tools beside a socket")
	flags.BoolVar(&f.extraAddressWrites, "extra-address-writes", false, "let callers of --extra-address change groups too")
	flags.StringVar(&f.server.TLS.Cert, "tls-cert", "", "the server's certificate `FILE`, for mutual TLS")
	flags.StringVar(&f.server.TLS.Key, "tls-key", "", "the server's key `FILE`")
	flags.StringVar(&f.server.TLS.ClientCA, "tls-client-ca", "", "the `FILE` of authorities whose certificates may call")
	flags.BoolVar(&f.server.Insecure, "insecure", false, "let anyone who reaches --address delete machines")
	flags.StringVar(&f.metricsAddress, "metrics-address", ":8087", "the `HOST:PORT` for /healthz, /readyz and /metrics; empty turns them off")

	f.logLevel, f.logFormat = "info", "text"
	addChoice(cmd, &f.logLevel, "log-level", "", "debug adds a line for every read", "debug", "info", "warn", "error")
	addChoice(cmd, &f.logFormat, "log-format", "", "the form of the log", "text", "json")
}

func (f *serveFlags) validate() error {
	switch {
	case f.provider == "":
		return errors.New("--cloud-provider is required: aws or azure")
	case len(f.nodes)+len(f.discovery) == 0 && f.sourcesFile == "":
		return errors.New("there is no group to serve: pass --nodes, --node-group-auto-discovery or --sources")
	case f.scaleInProtection && f.given("scale-in-protection") && f.provider != "aws":
		return errors.New("--scale-in-protection is only for --cloud-provider=aws: Azure does not need it, so drop the flag")
	case f.scaleInProtection && f.given("scale-in-protection") && f.server.ReadOnly:
		return errors.New("--scale-in-protection writes to the cloud, which --read-only forbids: drop one or the other")
	case f.podEvents && f.server.ReadOnly:
		return errors.New("--pod-events writes to Kubernetes, which --read-only forbids: drop one or the other")
	case f.callBudget < 0 || math.IsNaN(f.callBudget) || math.IsInf(f.callBudget, 0):
		return fmt.Errorf("--call-budget is %v, and must be a number above zero", f.callBudget)
	case f.parking.Max < 0:
		return fmt.Errorf("--max-parked is %d, and cannot be negative", f.parking.Max)
	case f.parking.MaxAge <= 0:
		return fmt.Errorf("--max-parked-age is %s, and must be above zero", f.parking.MaxAge)
	}
	return nil
}

// prepare checks the flags and completes the server's options. It calls nothing.
func (f *serveFlags) prepare() error {
	if err := f.validate(); err != nil {
		return err
	}
	nodes, err := kubenodes.New(f.kubeconfig, currentVersion())
	if err != nil {
		return err
	}
	f.parking.Nodes, f.server.Parking = nodes, &f.parking
	statuses, err := kubeview.ParseStatusName(f.autoscalerStatus, configmap.PodNamespace())
	if err != nil {
		return fmt.Errorf("--autoscaler-status: %w", err)
	}
	// The view is optional, and needs a service account or --kubeconfig.
	if config, err := nodes.Config(); err == nil {
		if f.server.Cluster, err = kubeview.New(config, statuses); err != nil {
			return err
		}
	}
	if f.podEvents {
		f.server.Pods = nodes.Pods()
	}
	if f.stateConfigMap != "" {
		namespace := metav1.NamespaceSystem
		if f.kubeconfig == "" {
			namespace = configmap.PodNamespace()
		}
		if f.server.Store, err = configmap.New(f.stateConfigMap, namespace, nodes.Config); err != nil {
			return fmt.Errorf("--state-configmap: %w", err)
		}
	}
	f.server.PricesOnDemand, f.server.StateDir = !f.given("prices"), server.StateDirFor(f.addresses()...)
	return nil
}

func (f *serveFlags) addresses() []string {
	if f.extraAddress == "" {
		return []string{f.address}
	}
	return []string{f.address, f.extraAddress}
}

func (f *serveFlags) logger(out io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.logLevel)); err != nil {
		return nil, err
	}
	options := &slog.HandlerOptions{Level: level}
	if f.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return slog.New(slog.NewTextHandler(out, options)), nil
}
