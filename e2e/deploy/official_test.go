package deploy

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/yaml"
)

// providerFlags move from the autoscaler to the sidecar.
var providerFlags = []string{"cloud-provider", "cloud-config", "nodes", "node-group-auto-discovery"}

func TestOurChartGivesWhatTheAutoscalersChartGives(t *testing.T) {
	official := officialChart(t)
	for name, layers := range shapes(t) {
		t.Run(name, func(t *testing.T) {
			theirs := render(t, official, layers...)
			inTree := object[appsv1.Deployment](t, theirs, "Deployment")
			delete(inTree.Labels, "helm.sh/chart")

			for _, mode := range []string{watching, live} {
				ours := render(t, ourChart(t), append(slices.Clip(layers), mode)...)
				compareOtherObjects(t, theirs, ours)
				deployment := object[appsv1.Deployment](t, ours, "Deployment")
				delete(deployment.Labels, "helm.sh/chart")
				sidecar := takeSidecar(t, &deployment.Spec.Template.Spec)
				autoscaler := inTree.Spec.Template.Spec.Containers[0]
				checkInheritance(t, autoscaler, sidecar)
				if mode == live {
					undoRedirection(t, &deployment.Spec.Template.Spec, autoscaler)
				}
				if diff := cmp.Diff(inTree, deployment, cmpopts.EquateEmpty()); diff != "" {
					t.Errorf("with %s (-official +ours):\n%s", mode, diff)
				}
			}
		})
	}
}

// takeSidecar removes it from the pod.
func takeSidecar(t *testing.T, pod *corev1.PodSpec) corev1.Container {
	t.Helper()
	for _, list := range []*[]corev1.Container{&pod.InitContainers, &pod.Containers} {
		if last := len(*list) - 1; last >= 0 && (*list)[last].Name == "scaleshim" {
			sidecar := (*list)[last]
			*list = (*list)[:last]
			return sidecar
		}
	}
	t.Fatal("the pod has no sidecar")
	return corev1.Container{}
}

// joinedFlags writes each flag of a command as one word.
func joinedFlags(command []string) (flags []string) {
	for _, word := range command[1:] {
		if strings.HasPrefix(word, "--") {
			flags = append(flags, word)
		} else {
			flags[len(flags)-1] += "=" + word
		}
	}
	return flags
}

// checkInheritance wants the sidecar to have all that the in-tree provider had.
func checkInheritance(t *testing.T, inTree, sidecar corev1.Container) {
	t.Helper()
	for _, name := range providerFlags {
		if had, has := flagValues(joinedFlags(inTree.Command), name), flagValues(sidecar.Args, name); !slices.Equal(had, has) {
			t.Errorf("--%s was %q, and the sidecar has %q", name, had, has)
		}
	}
	for _, variable := range inTree.Env {
		isForAutoscaler := slices.Contains([]string{"POD_NAMESPACE", "SERVICE_ACCOUNT", "GOMEMLIMIT"}, variable.Name)
		if slices.ContainsFunc(sidecar.Env, func(other corev1.EnvVar) bool { return cmp.Equal(variable, other) }) == isForAutoscaler {
			t.Errorf("the sidecar is wrong about %s: %v", variable.Name, sidecar.Env)
		}
	}
	for _, mount := range inTree.VolumeMounts {
		mount.ReadOnly = true
		if !slices.ContainsFunc(sidecar.VolumeMounts, func(other corev1.VolumeMount) bool { return cmp.Equal(mount, other) }) {
			t.Errorf("the sidecar lacks %v", mount)
		}
	}
	if diff := cmp.Diff(inTree.EnvFrom, sidecar.EnvFrom); diff != "" {
		t.Errorf("envFrom (-autoscaler +sidecar):\n%s", diff)
	}
}

// undoRedirection checks and takes back what a live sidecar changes in the rest of the pod.
func undoRedirection(t *testing.T, pod *corev1.PodSpec, inTree corev1.Container) {
	t.Helper()
	autoscaler := &pod.Containers[0]
	kept := slices.DeleteFunc(joinedFlags(inTree.Command), func(flag string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
		return slices.Contains(providerFlags, name)
	})
	want := slices.Concat([]string{"--cloud-provider=externalgrpc"}, kept, []string{"--cloud-config=/etc/externalgrpc/client.yaml"})
	got := joinedFlags(autoscaler.Command)
	added := got[min(len(want), len(got)):]
	if diff := cmp.Diff(want, got[:len(got)-len(added)]); diff != "" || len(flagValues(added, "balancing-ignore-label")) != len(added) {
		t.Errorf("the autoscaler's flags end in %q, and before those (-want +got):\n%s", added, diff)
	}
	autoscaler.Command = inTree.Command
	autoscaler.VolumeMounts = autoscaler.VolumeMounts[:len(autoscaler.VolumeMounts)-2]
	pod.Volumes = pod.Volumes[:len(pod.Volumes)-2]
	pod.TerminationGracePeriodSeconds = nil
}

// byName returns the objects by kind and name.
func byName(t *testing.T, documents string) map[string]*unstructured.Unstructured {
	t.Helper()
	objects := map[string]*unstructured.Unstructured{}
	for document := range strings.SplitSeq(documents, "\n---\n") {
		var one unstructured.Unstructured
		check(t, yaml.Unmarshal([]byte(document), &one.Object))
		if one.GetKind() != "" {
			objects[one.GetKind()+"/"+one.GetName()] = &one
		}
	}
	return objects
}

// compareOtherObjects wants each of the official chart's, with the same content.
func compareOtherObjects(t *testing.T, theirs, ours string) {
	t.Helper()
	official, own := byName(t, theirs), byName(t, ours)
	for name, want := range official {
		got := own[name]
		if got == nil {
			t.Errorf("%s is missing", name)
			continue
		}
		switch want.GetKind() {
		case "Deployment":
			continue
		case "Role", "ClusterRole":
			if covers, lacking := validation.Covers(takeRules(t, got), takeRules(t, want)); !covers {
				t.Errorf("%s lacks %v", name, lacking)
			}
		case "Secret":
			want.SetLabels(got.GetLabels()) // The official one has none.
		case "VerticalPodAutoscaler":
			path := []string{"spec", "resourcePolicy", "containerPolicies"}
			policies, _, _ := unstructured.NestedSlice(got.Object, path...)
			check(t, unstructured.SetNestedSlice(got.Object, policies[:1], path...)) // The second is the sidecar's.
		}
		ignored := cmpopts.IgnoreMapEntries(func(key string, _ any) bool { return key == "helm.sh/chart" })
		if diff := cmp.Diff(want.Object, got.Object, ignored); diff != "" {
			t.Errorf("%s (-official +ours):\n%s", name, diff)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if official[name] == nil && !strings.HasSuffix(name, "-scaleshim") && !strings.HasSuffix(name, "-externalgrpc") {
			t.Errorf("%s is new", name)
		}
	}
}

// takeRules removes them from the role.
func takeRules(t *testing.T, role *unstructured.Unstructured) (rules []rbacv1.PolicyRule) {
	t.Helper()
	text, err := yaml.Marshal(role.Object["rules"])
	check(t, err)
	check(t, yaml.UnmarshalStrict(text, &rules))
	delete(role.Object, "rules")
	return rules
}

// A key that a later release of the official chart adds would be ignored in silence, so it fails this test.
func TestEachKeyOfTheAutoscalersChartIsOursOrRefused(t *testing.T) {
	type schema struct{ Properties map[string]schema }
	var (
		theirs, ours map[string]any
		refusals     schema
	)
	defaults := read(t, officialChart(t)+"/values.yaml")
	check(t, yaml.Unmarshal([]byte(defaults), &theirs))
	check(t, yaml.Unmarshal([]byte(read(t, ourChart(t)+"/values.yaml")), &ours))
	check(t, yaml.Unmarshal([]byte(read(t, ourChart(t)+"/values.schema.json")), &refusals))

	var compare func(path string, theirs, ours map[string]any, refusals schema)
	compare = func(path string, theirs, ours map[string]any, refusals schema) {
		for key, want := range theirs {
			got, isOurs := ours[key]
			_, isInSchema := refusals.Properties[key]
			wantMap, isMap := want.(map[string]any)
			gotMap, _ := got.(map[string]any)
			switch {
			case !isOurs && !isInSchema:
				t.Errorf("%s%s is ignored", path, key)
			case !isOurs:
				_, complaints, _ := try("", "helm", append(helmArgs(t, "template", ourChart(t), ownValues, live), "--set="+path+key+"=other")...)
				if !strings.Contains(complaints, "left out: ") {
					t.Errorf("%s%s is not refused with a reason: %s", path, key, complaints)
				}
			case isMap:
				compare(path+key+".", wantMap, gotMap, refusals.Properties[key])
			case !cmp.Equal(want, got):
				t.Errorf("%s%s defaults to %v, want %v", path, key, got, want)
			}
		}
	}
	compare("", theirs, ours, refusals)
	render(t, ourChart(t), defaults, ownValues, live)
}
