package inject

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// This file lets the sidecar reach Kubernetes as the autoscaler does: for its view, its events and its state.

const (
	stateFlag = "state-configmap"
	// usualGraceSeconds covers the autoscaler's exit and then scaleshim's open calls. lastGraceSeconds
	// also lets a scaleshim that can leave nothing to a successor finish its writes.
	usualGraceSeconds = 30
	lastGraceSeconds  = 150
)

// stateRole is all that the autoscaler's own role lacks. It is that of deploy/chart.
var stateRole = []string{`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "$NAME"
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: ["$NAME"], verbs: [get, update]}
`, `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "$NAME"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "$NAME"}
subjects:
- {kind: ServiceAccount, name: "$ACCOUNT", namespace: "$NAMESPACE"}
`}

// clusterFlags are those of a new sidecar.
func (c *conversion) clusterFlags() (flags []string) {
	kubeconfig := c.line.written("kubeconfig")
	sharesKubeconfig := kubeconfig != "" && c.autoscaler.mounts(c.line.value("kubeconfig"))
	hasKubeconfig := sharesKubeconfig || c.passed.value("kubeconfig") != ""
	if !hasKubeconfig && kubeconfig+c.line.value("kubernetes") != "" {
		c.note("warning: scaleshim cannot reach the autoscaler's cluster, so it has no view of Nodes and pods: mount a file for that cluster, and add -- --kubeconfig=FILE")
		return nil
	}
	if !c.options.ReadOnly {
		flags = append(flags, "--pod-events")
	}
	if sharesKubeconfig {
		flags = append(flags, "--kubeconfig="+kubeconfig)
	}
	namespace, status := c.line.written("namespace"), c.line.written("status-config-map-name")
	isElsewhere := namespace != "" && (hasKubeconfig || namespace != c.namespace)
	if status != "" || isElsewhere {
		flags = append(flags, "--autoscaler-status="+cmp.Or(namespace, "kube-system")+"/"+cmp.Or(status, "cluster-autoscaler-status"))
	}
	// A role can be given only to the pod's own account.
	if !hasKubeconfig {
		flags = append(flags, "--"+stateFlag+"="+c.name+"-scaleshim")
	}
	return flags
}

// setUpCluster is for a sidecar that is new or has been given flags. What it cannot do is no
// reason to refuse a conversion.
func (c *conversion) setUpCluster() error {
	sidecar, line, err := c.readSidecar()
	if err != nil {
		return err
	}
	usesOwnAccount := line.value("kubeconfig")+c.line.value("kubeconfig")+c.line.value("kubernetes") == ""
	if usesOwnAccount {
		c.shareToken(sidecar)
	}
	state := line.value(stateFlag)
	if state != "" && usesOwnAccount && c.addStateRole(state) {
		// Zero stands for the default, which is the same.
		if c.pod.GraceSeconds != 0 {
			c.raiseGracePeriod(usualGraceSeconds)
		}
		return nil
	}
	if state != "" {
		c.note("warning: added no role for --" + stateFlag + ": let scaleshim create ConfigMaps there, and get and update " + state)
	}
	c.raiseGracePeriod(lastGraceSeconds)
	return nil
}

func (c *conversion) raiseGracePeriod(seconds int) {
	if !c.options.ReadOnly && c.pod.GraceSeconds < seconds {
		setScalar(c.podNode, "terminationGracePeriodSeconds", number(seconds))
	}
}

// addStateRole reports whether the output has the role.
func (c *conversion) addStateRole(reference string) bool {
	namespace, name, hasNamespace := strings.Cut(reference, "/")
	if !hasNamespace {
		namespace, name = c.namespace, reference
	}
	// A subject without a namespace is in that of its binding.
	knowsSubject := !hasNamespace || c.accountNamespace() != ""
	for _, word := range []string{name, c.account(), cmp.Or(namespace, "any"), cmp.Or(c.accountNamespace(), "any")} {
		if !knowsSubject || len(validation.IsDNS1123Subdomain(word)) > 0 {
			return false
		}
	}
	if c.addObjects(namespace, name, stateRole) {
		c.change("added a role that lets scaleshim keep its state in the ConfigMap " + reference)
	}
	return true
}
