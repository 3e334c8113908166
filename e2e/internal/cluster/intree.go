package cluster

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
)

// RequireLoopbackOnly skips the test unless no other host can be reached.
func RequireLoopbackOnly(t testing.TB) {
	t.Helper()
	interfaces, err := net.Interfaces()
	check(t, err)
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
		t.Skip("the in-tree provider needs a network namespace that has only loopback")
	}
}

// InTreeArgs aim the autoscaler's own AWS provider at the simulator that the variables name. That provider
// ignores AWS_ENDPOINT_URL, so it runs only where no other host can be reached.
func InTreeArgs(t testing.TB, env []string) []string {
	t.Helper()
	RequireLoopbackOnly(t)
	variables := map[string]string{}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = value
	}
	var config strings.Builder
	for _, service := range []string{"autoscaling", "ec2", "eks"} {
		fmt.Fprintf(&config, "[ServiceOverride %q]\nService=%[1]s\nRegion=%[2]s\nSigningRegion=%[2]s\nURL=%[3]s\n",
			service, variables["AWS_REGION"], variables["AWS_ENDPOINT_URL"])
	}
	return []string{"--cloud-config=" + writeFile(t, "cloud.ini", config.String()), "--aws-use-static-instance-list"}
}
