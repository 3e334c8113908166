package inject

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

const (
	sidecarName  = "scaleshim"
	readOnlyFlag = "--read-only"
	binaryPath   = "/usr/local/bin/scaleshim"
)

// sidecarTemplate is the container of deploy/chart, whose comments give the reasons.
const sidecarTemplate = `
name: scaleshim
restartPolicy: Always
image: ""
args: []
env:
- {name: GOMEMLIMIT, value: 200MiB}
envFrom: []
volumeMounts: []
ports:
- {name: shim-metrics, containerPort: 8087}
startupProbe:
  httpGet: {path: /readyz, port: shim-metrics}
  periodSeconds: 2
  failureThreshold: 150
readinessProbe:
  httpGet: {path: /readyz, port: shim-metrics}
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /healthz, port: shim-metrics}
  timeoutSeconds: 5
  failureThreshold: 6
resources:
  requests: {cpu: 50m, memory: 80Mi}
  limits: {memory: 256Mi}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
`

func (c *conversion) sidecar() *yaml.RNode {
	sidecar := parse(sidecarTemplate)
	setScalar(sidecar, "image", text(c.options.Image))
	args := c.sidecarArgs()
	appendItems(sidecar, "args", args...)
	appendItems(sidecar, "env", c.sidecarVariables(args)...)
	for _, source := range items(c.autoscalerNode, "envFrom") {
		appendItems(sidecar, "envFrom", duplicate(source))
	}
	appendItems(sidecar, "volumeMounts", c.sidecarMounts()...)
	for _, list := range []string{"envFrom", "volumeMounts"} {
		if len(items(sidecar, list)) == 0 {
			removeField(sidecar, list)
		}
	}
	// The same user can read the same files, and passes the same admission rules.
	for _, key := range []string{"runAsUser", "runAsGroup", "runAsNonRoot", "seLinuxOptions", "seccompProfile", "appArmorProfile"} {
		if value := field(c.autoscalerNode, "securityContext", key); value != nil {
			addField(field(sidecar, "securityContext"), key, duplicate(value.YNode()))
		}
	}
	switch {
	case c.options.ReadOnly:
		// A watcher that cannot read the cloud must not make the pod unready.
		removeField(sidecar, "startupProbe")
		removeField(sidecar, "readinessProbe")
		removeField(sidecar, "restartPolicy")
	case c.mayNeedNeighbour():
		removeField(sidecar, "startupProbe")
		c.note("scaleshim has no start-up probe, since another container may serve its credentials or its proxy. " +
			"The autoscaler logs errors until scaleshim has read the cloud")
	}
	return sidecar
}

var (
	loopback = regexp.MustCompile(`(?i)(^|[/@])(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])([:/]|$)`)
	// injector matches the keys by which service meshes and Vault are asked for a container.
	injector = regexp.MustCompile(`[/-](inject|injection)$`)
)

// mayNeedNeighbour says that reading the cloud may take an ordinary container of the pod, of
// which none starts before the sidecar's start-up probe has passed. A webhook may add it later.
func (c *conversion) mayNeedNeighbour() bool {
	for name, value := range c.env.values {
		if cloudVariable.MatchString(name) && !strings.EqualFold(name, "NO_PROXY") && loopback.MatchString(value) {
			return true
		}
	}
	for _, keys := range []map[string]string{c.podMetadata.Annotations, c.podMetadata.Labels} {
		for key, value := range keys {
			if injector.MatchString(key) && value != "false" && value != "disabled" {
				return true
			}
		}
	}
	return slices.ContainsFunc(c.pod.Containers, func(other container) bool { return other.Name != c.autoscaler.Name && other.Name != sidecarName })
}

func (c *conversion) sidecarArgs() []*yaml.Node {
	args := []*yaml.Node{text("serve")}
	if c.options.ReadOnly {
		args = append(args, text(readOnlyFlag))
	}
	args = append(args, text("--cloud-provider="+c.line.value("cloud-provider")))
	for _, f := range c.line {
		if f.name == "cloud-provider" || !slices.Contains(providerFlags, f.name) {
			continue
		}
		arg := c.argument(f)
		if c.options.ReadOnly {
			arg = text(f.written)
		}
		args = append(args, arg)
	}
	addresses := []string{"--address=" + socketAddress, "--extra-address=127.0.0.1:8086", "--metrics-address=:8087"}
	if c.options.ReadOnly {
		addresses = []string{"--address=127.0.0.1:8086", "--metrics-address=:8087"}
	}
	for _, flag := range slices.Concat(addresses, c.clusterFlags()) {
		args = append(args, text(flag))
	}
	return args
}

func (c *conversion) sidecarVariables(args []*yaml.Node) (variables []*yaml.Node) {
	var texts []string
	for _, arg := range args {
		texts = append(texts, arg.Value)
	}
	for _, mount := range items(c.autoscalerNode, "volumeMounts") {
		texts = append(texts, yaml.GetValue(field(yaml.NewRNode(mount), "subPathExpr")))
	}
	setsRegion := c.line.value("cloud-provider") == "aws" && c.options.Region != "" && c.region() == ""
	for _, i := range neededVariables(c.autoscaler.Env, texts) {
		if !setsRegion || c.autoscaler.Env[i].Name != "AWS_REGION" {
			variables = append(variables, duplicate(items(c.autoscalerNode, "env")[i]))
		}
	}
	set := func(name, value string) {
		variables = append(variables, mapping("name", name, "value", value).YNode())
	}
	if setsRegion {
		set("AWS_REGION", c.options.Region)
	}
	// The SDK looks for ~/.aws, and our image's user has no home of its own.
	for _, m := range c.autoscaler.Mounts {
		if home, _, found := strings.Cut(m.Path+"/", "/.aws/"); found && c.env.values["HOME"] == "" {
			set("HOME", path.Join("/", home))
			break
		}
	}
	return variables
}

// sidecarMounts shares all but the Kubernetes token, and one that would hide our binary.
// Which files hold credentials
// cannot be told from here: azure.json, for one, may name a certificate.
func (c *conversion) sidecarMounts() (mounts []*yaml.Node) {
	for i, m := range c.autoscaler.Mounts {
		if !within(m.Path, "/var/run/secrets/kubernetes.io") && !within(binaryPath, m.Path) {
			mounts = append(mounts, c.readOnlyMount(i))
		}
	}
	if !c.options.ReadOnly {
		mounts = append(mounts, socketMount())
	}
	return mounts
}

// readOnlyMount copies one of the autoscaler's mounts.
func (c *conversion) readOnlyMount(i int) *yaml.Node {
	mount := duplicate(items(c.autoscalerNode, "volumeMounts")[i])
	setScalar(yaml.NewRNode(mount), "readOnly", yes())
	return mount
}
