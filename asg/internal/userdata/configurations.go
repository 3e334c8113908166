package userdata

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// bottlerocket reads that system's settings.
func (r *reader) bottlerocket(content string) (isSettings bool) {
	var file struct {
		Settings *struct {
			Kubernetes struct {
				Labels  map[string]scalar    `json:"node-labels"`
				Taints  map[string]oneOrMany `json:"node-taints"`
				MaxPods scalar               `json:"max-pods"`
			}
		}
	}
	if decodeTOML(content, &file) != nil || file.Settings == nil {
		return false
	}
	settings := file.Settings.Kubernetes
	for _, key := range slices.Sorted(maps.Keys(settings.Labels)) {
		r.label(key, string(settings.Labels[key]))
	}
	for _, key := range slices.Sorted(maps.Keys(settings.Taints)) {
		for _, valueAndEffect := range settings.Taints[key] {
			if !strings.Contains(valueAndEffect, ":") {
				valueAndEffect = ":" + valueAndEffect
			}
			r.taint(key + "=" + valueAndEffect)
		}
	}
	r.maxPods(string(settings.MaxPods))
	return true
}

// decodeTOML goes by way of JSON, so that every format shares the types that take two forms.
func decodeTOML(content string, into any) error {
	var tree map[string]any
	if err := toml.Unmarshal([]byte(content), &tree); err != nil {
		return err
	}
	data, err := json.Marshal(tree)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// kubeletConfiguration is the part of the kubelet's own file that shapes its Node.
type kubeletConfiguration struct {
	MaxPods            scalar
	RegisterWithTaints []corev1.Taint
}

// configuration has the fields of three kinds of object.
type configuration struct {
	Kind string
	kubeletConfiguration
	// Spec is that of nodeadm's NodeConfig.
	Spec struct {
		Kubelet struct {
			Flags  []string
			Config kubeletConfiguration
		}
	}
	// NodeRegistration is that of kubeadm's JoinConfiguration.
	NodeRegistration struct {
		Taints           []corev1.Taint
		KubeletExtraArgs kubeadmFlags
	}
}

// configurations reads a stream of YAML or JSON that configures nodeadm, kubeadm or the kubelet.
func (r *reader) configurations(content string) (isConfiguration bool) {
	const lookAhead = 4096
	stream := yaml.NewYAMLOrJSONDecoder(strings.NewReader(content), lookAhead)
	for {
		var c configuration
		if stream.Decode(&c) != nil {
			return isConfiguration
		}
		switch c.Kind {
		case "NodeConfig":
			r.configure(c.Spec.Kubelet.Config)
			r.flags(strings.Join(c.Spec.Kubelet.Flags, " "))
		case "JoinConfiguration":
			r.configure(kubeletConfiguration{RegisterWithTaints: c.NodeRegistration.Taints})
			for _, flag := range c.NodeRegistration.KubeletExtraArgs {
				r.flags("--" + flag.Name + "=" + string(flag.Value))
			}
		case "KubeletConfiguration":
			r.configure(c.kubeletConfiguration)
		default:
			continue
		}
		isConfiguration = true
	}
}

func (r *reader) configure(config kubeletConfiguration) {
	r.maxPods(string(config.MaxPods))
	for _, taint := range config.RegisterWithTaints {
		r.taint(taint.ToString())
	}
}

// kubeadmFlags are a list from kubeadm's v1beta4 on, and a map before it.
type kubeadmFlags []kubeadmFlag

type kubeadmFlag struct {
	Name  string
	Value scalar
}

func (f *kubeadmFlags) UnmarshalJSON(data []byte) error {
	var byName map[string]scalar
	if json.Unmarshal(data, &byName) != nil {
		return json.Unmarshal(data, (*[]kubeadmFlag)(f))
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		*f = append(*f, kubeadmFlag{name, byName[name]})
	}
	return nil
}
