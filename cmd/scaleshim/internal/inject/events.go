package inject

import (
	"slices"
	"strconv"
)

const podEventsFlag = "pod-events"

// eventRole is all that the autoscaler's own role lacks.
const eventRole = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: $NAME
rules:
- apiGroups: [""]
  resources: [events]
  verbs: [list]
`

// setUpPodEvents is for a sidecar that is new or has been given flags. What it cannot do is no
// reason to refuse a conversion.
func (c *conversion) setUpPodEvents() error {
	sidecar, line, err := c.readSidecar()
	if err != nil {
		return err
	}
	given := slices.ContainsFunc(line, func(f flag) bool { return f.name == podEventsFlag })
	on, err := strconv.ParseBool(line.value(podEventsFlag))
	if given && err == nil && !on || !given && !c.addedSidecar {
		return nil
	}
	if c.line.value("kubeconfig")+c.line.value("kubernetes")+line.value("kubeconfig") != "" {
		c.note("for events on pending pods, give scaleshim --pod-events and a --kubeconfig whose user may list pods, and list, create and patch events")
		return nil
	}
	if !given {
		appendItems(c.container(sidecarName), "args", text("--"+podEventsFlag))
	}
	c.shareToken(sidecar)
	if err := c.checkAccount(); err != nil {
		c.note("added no role that lets scaleshim list events, which --pod-events needs: " + err.Error())
	} else if c.addObjects(c.roleName("events"), eventRole, bindingTemplate) {
		c.change("added a role that lets scaleshim list events, to tell pending pods why capacity failed")
	}
	return nil
}
