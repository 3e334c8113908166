package inject

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/manifest"
)

// workload is an object that runs an autoscaler, as it was read.
type workload struct {
	object          manifest.Object
	name, namespace string
	pod             podSpec
	podMetadata     metadata
	// podPath leads from the object to the pod's spec.
	podPath    []string
	autoscaler container
}

// These types hold only the fields that a conversion reads.
type (
	metadata struct {
		Annotations, Labels map[string]string
		Owners              []struct{} `yaml:"ownerReferences"`
	}
	podSpec struct {
		Containers     []container
		InitContainers []container `yaml:"initContainers"`
		Volumes        []volume
		GraceSeconds   int    `yaml:"terminationGracePeriodSeconds"`
		Account        string `yaml:"serviceAccountName"`
		OldAccount     string `yaml:"serviceAccount"`
		Automount      *bool  `yaml:"automountServiceAccountToken"`
	}
	container struct {
		Name, Image   string
		Command, Args []string
		Env           []variable
		EnvFrom       []variableSource `yaml:"envFrom"`
		Mounts        []mount          `yaml:"volumeMounts"`
		Ports         []port
	}
	volume struct {
		Name      string
		ConfigMap reference `yaml:"configMap"`
	}
	mount struct {
		Path string `yaml:"mountPath"`
	}
	port struct {
		Number int `yaml:"containerPort"`
	}
)

func (w workload) String() string { return strings.TrimSpace(w.object.Kind + " " + w.name) }

func (c container) words() []string { return slices.Concat(c.Command, c.Args) }

func findAutoscalers(objects []manifest.Object) (found []workload, err error) {
	for _, object := range objects {
		w, err := readWorkload(object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w, err)
		}
		for _, c := range w.pod.Containers {
			if !c.isAutoscaler() {
				continue
			}
			if w.autoscaler.Name != "" {
				return nil, fmt.Errorf("%s: both %s and %s look like Cluster Autoscaler; give each its own pod", w, w.autoscaler.Name, c.Name)
			}
			w.autoscaler = c
			found = append(found, w)
		}
	}
	if len(found) == 0 {
		return nil, errors.New("no Deployment, StatefulSet, DaemonSet or standalone Pod in the input runs Cluster Autoscaler " +
			"(for Helm values, a HelmRelease or an Application, use scaleshim's chart; the official one renders none without autoDiscovery.clusterName or autoscalingGroups)")
	}
	return found, nil
}

// readWorkload returns an empty pod for an object that is not one to convert.
func readWorkload(object manifest.Object) (workload, error) {
	w := workload{object: object, podPath: []string{"spec", "template", "spec"}}
	if !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Pod"}, object.Kind) {
		return w, nil
	}
	var read struct {
		Metadata metadata
		Spec     struct {
			Pod      podSpec `yaml:",inline"`
			Template struct {
				Metadata metadata
				Spec     podSpec
			}
		}
	}
	err := object.Decode(&read)
	w.name, w.namespace = object.Name, object.Namespace
	switch {
	case len(read.Metadata.Owners) > 0 && (object.Kind == "Pod" || object.Kind == "ReplicaSet"):
		// kubectl get lists these beside their owner, which replaces them.
	case object.Kind == "Pod":
		w.pod, w.podMetadata, w.podPath = read.Spec.Pod, read.Metadata, []string{"spec"}
	default:
		w.pod, w.podMetadata = read.Spec.Template.Spec, read.Spec.Template.Metadata
	}
	return w, err
}

var autoscalerImage = regexp.MustCompile(`(^|/)cluster-autoscaler(-amd64|-arm64)?([:@][^/]*)?$`)

// isAutoscaler also knows a renamed image by its flags. A name alone is not
// enough: exporters and overprovisioners are named after the autoscaler too.
func (c container) isAutoscaler() bool {
	words := c.words()
	line := strings.ReplaceAll(strings.Join(words, " "), "_", "-")
	switch {
	case c.Name == sidecarName:
		return false
	case autoscalerImage.MatchString(c.Image), len(words) > 0 && path.Base(words[0]) == "cluster-autoscaler":
		return true
	}
	return strings.Contains(line, "--cloud-provider") &&
		(strings.Contains(line, "--nodes") || strings.Contains(line, "--node-group-auto-discovery") ||
			strings.Contains(line, "externalgrpc") || strings.Contains(c.Name+c.Image, "autoscaler"))
}
