package inject

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/manifest"
)

// roleTemplates are the objects of deploy/parking.yaml, whose comments give the reasons.
// The policy comes first, so that the role is never there without it.
var roleTemplates = []string{`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: $NAME
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: ["*"], resources: [nodes], operations: [DELETE]}
  matchConditions:
  - name: only-this-account
    expression: request.userInfo.username == "system:serviceaccount:$NAMESPACE:$ACCOUNT"
  validations:
  - expression: has(oldObject.spec.taints) && oldObject.spec.taints.exists(t, t.key == "ToBeDeletedByClusterAutoscaler")
    message: this account may delete only Nodes that have the taint ToBeDeletedByClusterAutoscaler
    reason: Forbidden
`, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: $NAME
spec:
  policyName: $NAME
  validationActions: [Deny]
`, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: $NAME
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, delete]
`, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: $NAME
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: $NAME
subjects:
- {kind: ServiceAccount, name: "$ACCOUNT", namespace: "$NAMESPACE"}
`}

func (c *conversion) account() string { return cmp.Or(c.pod.Account, c.pod.OldAccount, "default") }

func (c *conversion) accountNamespace() string { return cmp.Or(c.namespace, c.options.Namespace) }

// roleName holds the namespace and the account, since the objects are cluster-wide.
func (c *conversion) roleName() string {
	return "scaleshim-parking." + c.accountNamespace() + "." + c.account()
}

func (c *conversion) hasRole() bool {
	_, found := c.input.find("ClusterRoleBinding", "", c.roleName())
	return found
}

func (c *conversion) checkAccount() error {
	switch given := c.options.Namespace; {
	case c.accountNamespace() == "":
		return errors.New("metadata.namespace is missing, and a role must name the service account's: pass --namespace")
	case given != "" && given != c.accountNamespace():
		return fmt.Errorf("--namespace is %s, and the autoscaler's namespace is %s: drop the flag", given, c.namespace)
	case c.account() == "default":
		return errors.New("the pod has the default service account, so other pods would get the role too: give it a serviceAccountName of its own")
	case len(validation.IsDNS1123Subdomain(c.roleName())) > 0:
		return fmt.Errorf("%q is not a valid name for a role: check the namespace and serviceAccountName", c.accountNamespace()+"."+c.account())
	}
	return nil
}

func (c *conversion) addRole() (added bool, err error) {
	if err := c.checkAccount(); err != nil {
		return false, err
	}
	return c.addObjects("", c.roleName(), roleTemplates), nil
}

// addObjects leaves an object that is there already as it is. The namespace may be empty.
func (c *conversion) addObjects(namespace, role string, templates []string) (added bool) {
	fill := strings.NewReplacer("$NAMESPACE", c.accountNamespace(), "$NAME", role, "$ACCOUNT", c.account())
	for _, template := range templates {
		object := parse("%s", fill.Replace(template))
		if namespace != "" {
			setScalar(field(object, "metadata"), "namespace", text(namespace))
		}
		name := objectName{kind: object.GetKind(), namespace: namespace, name: role}
		if _, present := c.input.objects[name]; !present {
			c.object.AddBeside(object)
			c.input.objects[name] = manifest.Object{Tree: object}
			added = true
		}
	}
	return added
}
