package inject

import (
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

const (
	clientVolume = "externalgrpc"
	clientDir    = "/etc/externalgrpc"
	clientKey    = "client.yaml"
	// A socket makes each of the autoscaler's calls a little quicker than a port does.
	socketVolume  = "scaleshim-socket"
	socketDir     = "/var/run/scaleshim"
	socketAddress = "unix://" + socketDir + "/grpc.sock"
)

// conversion changes one workload.
type conversion struct {
	workload
	options Options
	input   input
	stores  stores

	env environment
	// line is the autoscaler's as it was read, and passed what follows inject's --.
	line, passed commandLine
	words        []*yaml.Node
	// The trees that are edited: the object, its pod's spec and the autoscaler's container.
	root, podNode, autoscalerNode *yaml.RNode
	notes                         []string
	changed, flagsChanged         bool
	addedSidecar, addedClientFile bool
}

func (c *conversion) note(text string) { c.notes = append(c.notes, text) }

// change notes an edit.
func (c *conversion) change(text string) {
	c.changed = true
	c.note(text)
}

func (c *conversion) run() error {
	if err := c.ensureSidecar(); err != nil {
		return err
	}
	if err := c.passFlags(); err != nil {
		return err
	}
	if c.addedSidecar || c.flagsChanged {
		if err := c.checkSidecar(); err != nil {
			return err
		}
	}
	if c.flagsChanged && len(c.options.Flags) > 0 {
		c.note("gave scaleshim the flags after --")
	}
	if c.addedSidecar || c.flagsChanged {
		if err := c.setUpCluster(); err != nil {
			return err
		}
	}
	if !c.options.ReadOnly {
		if err := c.setUpParking(); err != nil {
			return err
		}
	}
	if c.changed {
		dropServerFields(c.root)
	} else {
		c.note("already has scaleshim; nothing changed")
	}
	return nil
}

func (c *conversion) ensureSidecar() (err error) {
	c.env = readEnvironment(c.autoscaler, c.stores)
	c.line, err = parseCommandLine(c.autoscaler, c.env, c.options.Serve.Flags)
	if err != nil {
		return err
	}
	c.passed, err = c.options.passedFlags(c.env)
	if err != nil {
		return err
	}
	c.root = c.object.Tree
	c.podNode = field(c.root, c.podPath...)
	c.autoscalerNode = c.container(c.autoscaler.Name)
	if c.autoscalerNode == nil {
		return errors.New("the autoscaler's container has no name")
	}
	c.words = wordsOf(c.autoscalerNode)
	if c.name == "" {
		return errors.New("metadata.name is missing")
	}

	existing, present := c.existingSidecar()
	watches := slices.Contains(existing.words(), readOnlyFlag)
	converted := c.line.value("cloud-provider") == "externalgrpc"
	switch {
	case !present:
	case watches == converted:
		return errors.New("it has a container named scaleshim that does not fit the autoscaler's --cloud-provider: remove that container")
	case converted && c.options.ReadOnly:
		return errors.New("the autoscaler already depends on scaleshim: run --read-only on its in-tree manifest")
	case converted || c.options.ReadOnly:
		c.updateImage(existing)
		return nil
	}
	if err := c.check(); err != nil {
		return err
	}
	if present {
		if err := c.keepFlags(); err != nil {
			return err
		}
		c.removeSidecar()
		c.note("removed the read-only scaleshim")
	}
	c.addSidecar()
	return nil
}

func (c *conversion) existingSidecar() (container, bool) {
	for _, other := range slices.Concat(c.pod.InitContainers, c.pod.Containers) {
		if other.Name == sidecarName {
			return other, true
		}
	}
	return container{}, false
}

var containerLists = []string{"containers", "initContainers"}

func (c *conversion) container(name string) *yaml.RNode {
	for _, list := range containerLists {
		for _, node := range items(c.podNode, list) {
			if found := yaml.NewRNode(node); name != "" && yaml.GetValue(field(found, "name")) == name {
				return found
			}
		}
	}
	return nil
}

// updateImage keeps whatever else the user has changed since the first run.
func (c *conversion) updateImage(existing container) {
	if existing.Image != c.options.Image {
		setScalar(c.container(sidecarName), "image", text(c.options.Image))
		c.change("already has scaleshim; changed its image")
	}
}

func (c *conversion) removeSidecar() {
	sidecar := c.container(sidecarName).YNode()
	for _, list := range containerLists {
		removeItem(c.podNode, list, sidecar)
	}
}

func (c *conversion) addSidecar() {
	// A native sidecar whose image cannot be pulled keeps the autoscaler from starting, which a
	// watcher should not.
	list := "initContainers"
	if c.options.ReadOnly {
		list = "containers"
	}
	// It goes last, since other init containers may prepare its credentials.
	appendItems(c.podNode, list, c.sidecar().YNode())
	c.addedSidecar = true
	if c.options.ReadOnly {
		c.change("added a read-only scaleshim; the autoscaler keeps its provider")
		return
	}
	c.redirectAutoscaler()
	c.addClientFile()
	appendItems(c.autoscalerNode, "volumeMounts", socketMount())
	appendItems(c.podNode, "volumes", parse("name: %s\nemptyDir: {}", socketVolume).YNode())
	c.change("moved the " + c.line.value("cloud-provider") + " provider to a scaleshim sidecar")
}

func (c *conversion) removeFromAutoscaler(f flag) {
	removeWords(c.autoscalerNode, c.words[f.first:f.last+1])
}

// argument returns one of the autoscaler's flags as one word, with its comments.
func (c *conversion) argument(f flag) *yaml.Node {
	arg := text(f.written)
	for _, word := range c.words[f.first : f.last+1] {
		arg.HeadComment = strings.TrimSpace(arg.HeadComment + "\n" + word.HeadComment)
		arg.LineComment = strings.TrimSpace(arg.LineComment + " " + word.LineComment)
	}
	return arg
}

func (c *conversion) redirectAutoscaler() {
	words, last := c.words, "command"
	if len(c.autoscaler.Args) > 0 {
		last = "args"
	}
	for _, f := range c.line {
		switch {
		case f.name == "cloud-provider" && f.first == f.last:
			words[f.last].Value = "--cloud-provider=externalgrpc"
		case f.name == "cloud-provider":
			words[f.last].Value = "externalgrpc"
		case slices.Contains(providerFlags, f.name):
			c.removeFromAutoscaler(f)
		}
	}
	appendItems(c.autoscalerNode, last, text("--cloud-config="+clientDir+"/"+clientKey))
	for _, flag := range balancingFlags(c.line) {
		appendItems(c.autoscalerNode, last, text(flag))
	}
}

// clientConfigMap is named after the workload, so that two in a namespace share nothing.
func (c *conversion) clientConfigMap() string {
	for _, v := range c.pod.Volumes {
		if v.Name == clientVolume && v.ConfigMap.Name != "" {
			return v.ConfigMap.Name
		}
	}
	return c.name + "-externalgrpc"
}

func (c *conversion) addClientFile() {
	name := c.clientConfigMap()
	appendItems(c.autoscalerNode, "volumeMounts", parse("name: %s\nmountPath: %s\nreadOnly: true", clientVolume, clientDir).YNode())
	volume := parse("name: %s\nconfigMap:\n  name: \"\"", clientVolume)
	setScalar(field(volume, "configMap"), "name", text(name))
	appendItems(c.podNode, "volumes", volume.YNode())
	if _, exists := c.stores[storeName{"ConfigMap", name}]; exists {
		return
	}
	configMap := parse("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: \"\"\ndata:\n  %s: \"\"", clientKey)
	setScalar(field(configMap, "metadata"), "name", text(name))
	if c.namespace != "" {
		setScalar(field(configMap, "metadata"), "namespace", text(c.namespace))
	}
	timeout := usualTimeout
	if c.options.Parking {
		timeout = parkingTimeout
	}
	setScalar(field(configMap, "data"), clientKey, text(clientFile(timeout)))
	c.object.AddBeside(configMap)
	c.addedClientFile = true
}

func socketMount() *yaml.Node {
	return parse("name: %s\nmountPath: %s", socketVolume, socketDir).YNode()
}

// dropServerFields removes what kubectl get adds and kubectl apply trips over.
// With a resourceVersion, the output could be applied only once.
func dropServerFields(object *yaml.RNode) {
	for _, key := range []string{"resourceVersion", "uid", "managedFields"} {
		removeField(field(object, "metadata"), key)
	}
}
