package inject

import (
	"errors"
	"slices"
	"strings"

	"github.com/scaleshim/scaleshim/internal/backend/groupspec"
)

const tokenDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// setUpParking runs once the pod has its sidecar, from this run or from an earlier one.
func (c *conversion) setUpParking() error {
	sidecar, line, err := c.readSidecar()
	if err != nil {
		return err
	}
	azure := strings.EqualFold(line.value("cloud-provider"), "azure")
	switch {
	case !c.options.Parking:
		if azure && slices.ContainsFunc(line.values("nodes"), parks) && !c.hasRole() && line.value("kubeconfig") == "" {
			c.note("warning: --nodes asks for Deallocate, and scaleshim parks nothing unless it may delete Nodes: pass --parking to add that permission")
		}
		return nil
	case !azure:
		return errors.New("--parking is only for Azure scale sets: drop the flag")
	}
	if err := c.shareCluster(sidecar, line); err != nil {
		return err
	}
	return c.raiseTimeout()
}

// parks does not parse the bounds, which may be variables whose values are not in the input.
func parks(nodes string) bool {
	parts := strings.SplitN(nodes, ":", 3)
	mode, _ := groupspec.CutMode(parts[len(parts)-1])
	return mode == groupspec.Deallocate
}

// shareCluster lets the sidecar reach Kubernetes as the autoscaler does. In any other
// cluster, a parked machine's Node would seem to have gone.
func (c *conversion) shareCluster(sidecar container, line commandLine) error {
	const azureRole = "; the Azure identity also needs virtualMachineScaleSets/deallocate/action and start/action"
	switch {
	case c.line.value("kubernetes") != "":
		return errors.New("the autoscaler has --kubernetes, which scaleshim lacks: name that cluster in a --kubeconfig instead")
	case c.line.value("kubeconfig") == "" && line.value("kubeconfig") == "":
		c.shareToken(sidecar)
		added, err := c.addRole()
		if added {
			c.change("added the role and the policy for parking" + azureRole)
		}
		return err
	case line.value("kubeconfig") == "":
		if err := c.autoscaler.checkFile(c.line, "kubeconfig"); err != nil {
			return err
		}
		written := "--kubeconfig=" + c.line.written("kubeconfig")
		appendItems(c.container(sidecarName), "args", text(written))
		c.shareVariables(sidecar, written)
		c.change("gave scaleshim the autoscaler's --kubeconfig")
	}
	c.note("warning: added no role, since the user of a --kubeconfig is not known here: adapt deploy/parking.yaml to that user and cluster" + azureRole)
	return nil
}

// shareVariables copies those of the autoscaler's variables that the text needs and the sidecar lacks.
func (c *conversion) shareVariables(sidecar container, text string) (shared bool) {
	unrelated := neededVariables(c.autoscaler.Env, nil)
	for _, i := range neededVariables(c.autoscaler.Env, []string{text}) {
		present := slices.ContainsFunc(sidecar.Env, func(v variable) bool { return v.Name == c.autoscaler.Env[i].Name })
		if !present && !slices.Contains(unrelated, i) {
			appendItems(c.container(sidecarName), "env", duplicate(items(c.autoscalerNode, "env")[i]))
			shared = true
		}
	}
	return shared
}

func (c *conversion) shareToken(sidecar container) {
	if c.shareVariables(sidecar, "$(KUBERNETES_SERVICE_HOST)$(KUBERNETES_SERVICE_PORT)") {
		c.change("gave scaleshim the autoscaler's address for Kubernetes")
	}
	holdsToken := func(m mount) bool { return within(tokenDir, m.Path) || within(m.Path, tokenDir) }
	switch {
	case slices.ContainsFunc(sidecar.Mounts, holdsToken):
		return
	case slices.ContainsFunc(c.autoscaler.Mounts, holdsToken):
		for i, m := range c.autoscaler.Mounts {
			if holdsToken(m) {
				appendItems(c.container(sidecarName), "volumeMounts", c.readOnlyMount(i))
			}
		}
	case !c.automounts():
		setScalar(c.podNode, "automountServiceAccountToken", yes())
	default:
		return
	}
	c.change("gave scaleshim the service account's token")
}

// automounts says that Kubernetes gives each container the token. The pod's setting
// outranks the account's.
func (c *conversion) automounts() bool {
	var account struct {
		Automount *bool `yaml:"automountServiceAccountToken"`
	}
	if c.pod.Automount != nil {
		return *c.pod.Automount
	}
	object, found := c.input.find("ServiceAccount", c.namespace, c.account())
	return !found || object.Decode(&account) != nil || account.Automount == nil || *account.Automount
}
