package inject

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/manifest"
)

// The chart fills these in, in extraObjects. Backquotes need no escaping in YAML.
const (
	releaseNamespace = "{{ .Release.Namespace }}"
	releaseAccount   = "{{ include `cluster-autoscaler.serviceAccountName` . }}"
)

// sameSettings renders as nothing. It fails the rendering if the chart's settings are changed and
// the sidecar's copies are not, as when a file is shared with another cluster.
const sameSettings = `{{- $copied := list }}
{{- range .Values.autoscalingGroups }}{{ $copied = append $copied (printf "=%v:%v:%v" .minSize .maxSize .name) }}{{ end }}
CLOUD
{{- range $copied }}{{ if not (contains (toJson . | trimPrefix "\"") (toJson $.Values.initContainers)) }}
{{- fail (printf "scaleshim's container in initContainers lacks %s: change it there too" .) }}
{{- end }}{{ end }}`

var copiedSettings = map[string]string{
	"aws": `{{- if .Values.autoDiscovery.clusterName }}{{ $copied = append $copied (print "asg:tag=" (tpl (join "," .Values.autoDiscovery.tags) .)) }}{{ end }}
{{- if .Values.awsRegion }}{{ $copied = append $copied (tpl .Values.awsRegion .) }}{{ end }}
{{- if and .Values.awsRegion .Values.awsAccessKeyID }}{{ $copied = append $copied "AWS_ACCESS_KEY_ID" }}{{ end }}`,
	"azure": `{{- with .Values.autoDiscovery.clusterName }}{{ $copied = append $copied (print "cluster-autoscaler-name=" .) }}{{ end }}`,
}

// valuesFile converts values by way of the pod that the chart would make of them. The pod shares
// the nodes of the values, so most edits need not be carried back.
type valuesFile struct {
	chartValues
	root *yaml.RNode
	// extraArgs has the word that each key of that name gives.
	extraArgs map[string]*yaml.Node
}

func readValues(objects []manifest.Object) (valuesFile, error) {
	object := objects[0]
	if object.Kind != "" || len(objects) > 1 {
		return valuesFile{}, errors.New("the input is not one values file: for manifests drop --values, and of a HelmRelease or an Application pass only the values")
	}
	// helm get values prints a title, unless it is asked for YAML.
	removeField(object.Tree, "USER-SUPPLIED VALUES")
	removeField(object.Tree, "COMPUTED VALUES")
	// A parent chart keeps them under this one's name.
	if nested := field(object.Tree, "cluster-autoscaler"); nested != nil {
		object.Tree = nested
	}
	f := valuesFile{root: object.Tree, extraArgs: map[string]*yaml.Node{}}
	if err := object.Decode(&f.chartValues); err != nil {
		return f, err
	}
	if list := field(f.root, "extraObjects"); list != nil && !list.IsNilOrEmpty() && list.YNode().Kind != yaml.SequenceNode {
		return f, errors.New("extraObjects is not a list: make it one")
	}
	return f, f.check()
}

func convertValues(objects []manifest.Object, options Options) (notes []string, changed bool, err error) {
	f, err := readValues(objects)
	if err != nil {
		return nil, false, err
	}
	own := slices.DeleteFunc(items(f.root, "extraObjects"), func(item *yaml.Node) bool { return item.Kind != yaml.MappingNode })
	rendered := &yaml.Node{Kind: yaml.SequenceNode, Content: append([]*yaml.Node{f.deployment().YNode()}, own...)}
	objects, err = manifest.ObjectsIn(rendered)
	if err != nil {
		return nil, false, err
	}
	workloads, err := findAutoscalers(objects[:1])
	if err != nil {
		return nil, false, err
	}
	in := readInput(objects)
	c := conversion{workload: workloads[0], options: options, input: in, stores: stores{}}
	maps.Copy(c.stores, in.stores[releaseNamespace])
	secret := storeName{"Secret", f.secretName()}
	_, hasSecret := c.stores[secret]
	if f.OwnSecret == "" {
		c.stores[secret] = map[string]string{"VMType": f.VMType}
	}
	if err := c.run(); err != nil || !c.changed {
		return c.notes, false, err
	}

	added := rendered.Content[1+len(own):]
	if c.addedClientFile {
		check := strings.Replace(sameSettings, "CLOUD", copiedSettings[c.line.value("cloud-provider")], 1)
		addField(field(yaml.NewRNode(added[0]), "metadata"), "annotations", mapping("scaleshim/same-settings", check).YNode())
	}
	if c.addedSidecar && !hasSecret && f.OwnSecret == "" && len(f.credentials()) > 0 {
		added = append(added, f.secret().YNode())
	}
	f.setList("extraObjects", append(items(f.root, "extraObjects"), added...))
	f.carryBack(&c)
	return c.notes, true, nil
}

// deployment has those parts of the chart's Deployment that a conversion reads.
func (f valuesFile) deployment() *yaml.RNode {
	autoscaler := mapping("name", "autoscaler", "image", cmp.Or(f.Image.Repository, "cluster-autoscaler")+":"+f.Image.Tag)
	for _, word := range append([]string{"./cluster-autoscaler"}, f.flags()...) {
		appendItems(autoscaler, "command", text(word))
	}
	for _, key := range slices.Sorted(maps.Keys(f.ExtraArgs)) {
		// What follows an underscore only tells repeated flags apart.
		word, _, _ := strings.Cut("--"+key, "_")
		if value := field(f.root, "extraArgs", key); !value.IsTaggedNull() {
			word += "=" + f.ExtraArgs[key]
		}
		f.extraArgs[key] = text(word)
		appendItems(autoscaler, "command", f.extraArgs[key])
	}
	appendItems(autoscaler, "args", items(f.root, "customArgs")...)
	appendItems(autoscaler, "env", f.variables()...)
	for _, from := range [][2]string{{"secretRef", f.FromSecret}, {"configMapRef", f.FromConfigMap}} {
		if source := mapping(); from[1] != "" {
			addField(source, from[0], mapping("name", from[1]).YNode())
			appendItems(autoscaler, "envFrom", source.YNode())
		}
	}
	if context := field(f.root, "containerSecurityContext"); context != nil {
		addField(autoscaler, "securityContext", context.YNode())
	}

	deployment := parse("kind: Deployment\nmetadata: {namespace: %q}\nspec: {template: {metadata: {}, spec: {}}}", releaseNamespace)
	addField(field(deployment, "metadata"), "name", text(f.baseName()))
	if annotations := field(f.root, "podAnnotations"); annotations != nil {
		addField(field(deployment, "spec", "template", "metadata"), "annotations", annotations.YNode())
	}
	pod := field(deployment, "spec", "template", "spec")
	if account := f.RBAC.Account; account.Create == nil || *account.Create || account.Name != "" {
		addField(pod, "serviceAccountName", text(releaseAccount))
	}
	for _, name := range slices.Sorted(maps.Keys(f.VolumeSecrets)) {
		appendItems(pod, "volumes", mapping("name", name).YNode())
		appendItems(autoscaler, "volumeMounts", mapping("name", name, "mountPath", f.VolumeSecrets[name].Path).YNode())
	}
	appendItems(autoscaler, "volumeMounts", items(f.root, "extraVolumeMounts")...)
	appendItems(pod, "volumes", items(f.root, "extraVolumes")...)
	appendItems(pod, "initContainers", items(f.root, "initContainers")...)
	appendItems(pod, "containers", autoscaler.YNode())
	return deployment
}

func (f valuesFile) carryBack(c *conversion) {
	for key, word := range f.extraArgs {
		if !slices.Contains(wordsOf(c.autoscalerNode), word) || (strings.HasPrefix(key, "cloud-provider") && !c.options.ReadOnly) {
			removeField(field(f.root, "extraArgs"), key)
		}
	}
	if c.addedSidecar && !c.options.ReadOnly {
		setScalar(f.root, "cloudProvider", text("externalgrpc"))
		if f.Name == "" {
			// The chart derives its names and its selector from the provider.
			setScalar(f.root, "nameOverride", text(f.provider()+"-cluster-autoscaler"))
		}
	}
	f.setList("customArgs", items(c.autoscalerNode, "args"))
	f.setList("extraVolumeMounts", items(c.autoscalerNode, "volumeMounts")[len(f.VolumeSecrets):])
	f.setList("extraVolumes", items(c.podNode, "volumes")[len(f.VolumeSecrets):])
	f.setList("initContainers", items(c.podNode, "initContainers"))
}

func (f valuesFile) setList(key string, list []*yaml.Node) {
	if !slices.Equal(list, items(f.root, key)) {
		appendItems(f.root, key)
		field(f.root, key).YNode().Content = list
	}
}
