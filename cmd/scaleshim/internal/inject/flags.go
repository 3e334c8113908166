package inject

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Serve is what a conversion knows of the command that the sidecar runs.
type Serve struct {
	Flags *pflag.FlagSet
	// Check returns the error with which serve would refuse the flags. It opens no file.
	Check func(flags []string) error
}

// passedFlags parses what follows inject's --.
func (o Options) passedFlags(env environment) (commandLine, error) {
	line, err := parseCommandLine(container{Name: sidecarName, Args: append([]string{"serve"}, o.Flags...)}, env, o.Serve.Flags)
	if err != nil {
		return nil, err
	}
	for i, word := range o.Flags {
		holdsWord := func(f flag) bool { return f.first <= i+1 && i+1 <= f.last && o.Serve.Flags.Lookup(f.name) != nil }
		if !slices.ContainsFunc(line, holdsWord) {
			return nil, fmt.Errorf("%q follows --, and is no flag of scaleshim serve: see scaleshim serve --help", word)
		}
	}
	return line, nil
}

// passFlags gives the sidecar what follows --, and takes from the autoscaler the flags at which it would exit.
func (c *conversion) passFlags() error {
	for _, f := range c.line {
		if slices.Contains(providerFlags, f.name) || slices.Contains(autoscalerFlags, f.name) {
			continue
		}
		if err := c.setFlag(f, c.argument(f)); err != nil {
			return err
		}
		c.removeFromAutoscaler(f)
		c.change("moved --" + f.name + " from the autoscaler, which has no such flag, to scaleshim")
	}
	for _, f := range c.passed {
		if err := c.setFlag(f, text(f.written)); err != nil {
			return err
		}
	}
	return nil
}

// keepFlags passes a read-only sidecar's own flags on to the one that replaces it.
func (c *conversion) keepFlags() error {
	_, line, err := c.readSidecar()
	c.passed = append(slices.DeleteFunc(line, func(f flag) bool {
		return slices.Contains(providerFlags, f.name) || f.name == "address" || f.name == "read-only" || strings.HasPrefix(f.name, "tls-")
	}), c.passed...)
	return err
}

// readSidecar returns the sidecar as it is now.
func (c *conversion) readSidecar() (sidecar container, line commandLine, err error) {
	if err := c.container(sidecarName).YNode().Decode(&sidecar); err != nil {
		return sidecar, nil, err
	}
	line, err = parseCommandLine(sidecar, readEnvironment(sidecar, c.stores), c.options.Serve.Flags)
	return sidecar, line, err
}

// setFlag replaces the flag's earlier value, unless it may be repeated.
func (c *conversion) setFlag(f flag, arg *yaml.Node) error {
	switch {
	case f.name == "read-only":
		return errors.New("--read-only changes how the pod is laid out: give it to inject itself, before any --")
	case f.name == "cloud-provider", f.name == "address" && !c.options.ReadOnly, strings.HasPrefix(f.name, "tls-"):
		return fmt.Errorf("--%s would cut scaleshim off from the autoscaler or from its tools: drop it, or set both sides by hand afterwards", f.name)
	}
	sidecar, line, err := c.readSidecar()
	if err != nil {
		return err
	}
	_, repeats := c.options.Serve.Flags.Lookup(f.name).Value.(pflag.SliceValue)
	earlier := slices.DeleteFunc(line, func(other flag) bool { return other.name != f.name || (repeats && other.written != f.written) })
	if len(earlier) == 1 && earlier[0].written == f.written {
		return nil
	}
	node := c.container(sidecarName)
	words := wordsOf(node)
	for _, other := range earlier {
		removeWords(node, words[other.first:other.last+1])
	}
	appendItems(node, "args", arg)
	c.shareVariables(sidecar, f.written)
	if _, port, err := net.SplitHostPort(f.value); err == nil && f.name == "metrics-address" {
		for _, declared := range items(node, "ports") {
			if declared := yaml.NewRNode(declared); yaml.GetValue(field(declared, "name")) == "shim-metrics" {
				setScalar(declared, "containerPort", number(portNumber(port)))
			}
		}
	}
	c.changed, c.flagsChanged = true, true
	return nil
}

// portNumber is zero for what is no port.
func portNumber(port string) int {
	n, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return 0
	}
	return int(n)
}

// checkSidecar refuses a command line at which scaleshim would exit, or that its probes could not reach.
func (c *conversion) checkSidecar() error {
	sidecar, line, err := c.readSidecar()
	if err != nil {
		return err
	}
	var known []string
	for _, f := range line {
		if !variableUse.MatchString(f.value) {
			known = append(known, "--"+f.name+"="+f.value)
		}
	}
	if len(line.values("nodes"))+len(line.values("node-group-auto-discovery"))+len(line.values("sources")) == 0 {
		return errors.New("the autoscaler has neither --nodes nor --node-group-auto-discovery, so there is no group to serve")
	}
	if err := c.options.Serve.Check(known); err != nil {
		return fmt.Errorf("scaleshim would not start: %w", err)
	}
	return errors.Join(sidecar.checkFile(line, "cloud-config"), sidecar.checkFile(line, "kubeconfig"), sidecar.checkFile(line, "sources"), c.checkPorts(line))
}

func (c *conversion) checkPorts(line commandLine) error {
	// The autoscaler listens whether or not it declares a port.
	_, own, _ := net.SplitHostPort(cmp.Or(c.line.value("address"), ":8085"))
	users := map[int]string{portNumber(own): "container " + c.autoscaler.Name}
	for _, other := range slices.Concat(c.pod.InitContainers, c.pod.Containers) {
		for _, port := range other.Ports {
			if other.Name != sidecarName {
				users[port.Number] = "container " + other.Name
			}
		}
	}
	for _, name := range []string{"address", "extra-address", "metrics-address"} {
		address, probed := line.value(name), name == "metrics-address"
		host, port, _ := net.SplitHostPort(address)
		n := portNumber(port)
		switch {
		case !probed && (address == "" || (strings.HasPrefix(address, "unix:") && name == "address" && !c.options.ReadOnly)):
		case probed && len(line.values(name)) == 0:
		case n == 0:
			return fmt.Errorf("--%s is %q, and must be HOST:PORT with a port from 1 to 65535", name, address)
		case probed && host != "" && !net.ParseIP(host).IsUnspecified():
			return fmt.Errorf("--%s is %s, which the kubelet's probes cannot reach: write :%d", name, address, n)
		case users[n] != "":
			return fmt.Errorf("%s uses port %d, which scaleshim needs: give scaleshim another, with -- --%s=%s:PORT", users[n], n, name, host)
		default:
			users[n] = "--" + name
		}
	}
	return nil
}
