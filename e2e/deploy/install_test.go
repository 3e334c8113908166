package deploy

import (
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// install is all that one way of deploying puts in a cluster.
type install struct {
	cloud, documents    string
	deployment          appsv1.Deployment
	sidecar, autoscaler corev1.Container
}

func plainInstall(t *testing.T, cloud string) install {
	t.Helper()
	return parseInstall(t, cloud, filledIn(t, "common.yaml")+"---\n"+filledIn(t, cloud+".yaml"))
}

func parseInstall(t *testing.T, cloud, documents string) install {
	t.Helper()
	deployment := object[appsv1.Deployment](t, documents, "Deployment")
	pod := deployment.Spec.Template.Spec
	if len(pod.InitContainers) != 1 || len(pod.Containers) != 1 {
		t.Fatalf("the pod has %d init containers and %d others, want one of each", len(pod.InitContainers), len(pod.Containers))
	}
	return install{cloud: cloud, documents: documents, deployment: deployment, sidecar: pod.InitContainers[0], autoscaler: pod.Containers[0]}
}

// flagValues returns what follows each "--name=".
func flagValues(args []string, name string) (values []string) {
	for _, arg := range args {
		if value, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			values = append(values, value)
		}
	}
	return values
}

func flagValue(t *testing.T, args []string, name string) string {
	t.Helper()
	values := flagValues(args, name)
	if len(values) != 1 {
		t.Fatalf("--%s is given %d times in %q, want once", name, len(values), args)
	}
	return values[0]
}

type clientFile struct {
	Address string `json:"address"`
	Timeout string `json:"grpc_timeout"`
}

// client follows the autoscaler's --cloud-config through its mount and its volume
// to the ConfigMap, and returns the file in it.
func (in install) client(t *testing.T) (client clientFile) {
	t.Helper()
	dir, key := path.Split(flagValue(t, in.autoscaler.Command, "cloud-config"))
	configMap := in.configMap(t, "-externalgrpc")
	for _, mount := range in.autoscaler.VolumeMounts {
		for _, volume := range in.deployment.Spec.Template.Spec.Volumes {
			if mount.MountPath+"/" == dir && volume.Name == mount.Name && volume.ConfigMap != nil &&
				volume.ConfigMap.Name == configMap.Name && configMap.Namespace == in.deployment.Namespace {
				check(t, yaml.UnmarshalStrict([]byte(configMap.Data[key]), &client))
				return client
			}
		}
	}
	t.Fatalf("the ConfigMap %s is not mounted at %s", configMap.Name, dir)
	return client
}

// configMap returns the one that is named after the Deployment, with a suffix.
func (in install) configMap(t *testing.T, suffix string) (configMap corev1.ConfigMap) {
	t.Helper()
	text, err := yaml.Marshal(byName(t, in.documents)["ConfigMap/"+in.deployment.Name+suffix])
	check(t, err)
	check(t, yaml.Unmarshal(text, &configMap))
	return configMap
}

// autoscalerArgs are the shipped ones, less the path that exists only in the pod.
// Leader election is on there by default, and off in the harness.
func (in install) autoscalerArgs() []string {
	shipped := slices.DeleteFunc(slices.Clone(in.autoscaler.Command[1:]), func(arg string) bool {
		return strings.HasPrefix(arg, "--cloud-config=")
	})
	return append([]string{"--leader-elect=true"}, shipped...)
}

// sidecar is the shipped container's command line, run against a simulated cloud.
type sidecar struct {
	*cluster.Shim
	cloud rig.Rig
}

// startSidecar serves the groups, which get the tags that docs/deployment.md asks
// for, beside a group of another cluster.
func (in install) startSidecar(t *testing.T, binary string, groups []sim.GroupSpec, moreArgs ...string) sidecar {
	t.Helper()
	return in.serve(t, binary, in.newCloud(t, groups), moreArgs...)
}

func (in install) newCloud(t *testing.T, groups []sim.GroupSpec) rig.Rig {
	t.Helper()
	cloud, err := rig.New(in.cloud)
	check(t, err)
	cloud.AddGroup(sim.GroupSpec{Name: "foreign", Max: 5})
	for _, group := range groups {
		cloud.AddGroup(group)
		switch cloud := cloud.(type) {
		case *rig.AWS:
			cloud.Configure(group.Name, func(s *awssim.Settings) { s.Tags["k8s.io/cluster-autoscaler/"+clusterName] = "owned" })
		case *rig.Azure:
			cloud.Configure(group.Name, func(m *armsim.Model) { m.Tags["cluster-autoscaler-name"] = clusterName })
		}
	}
	return cloud
}

func (in install) serve(t *testing.T, binary string, cloud rig.Rig, moreArgs ...string) sidecar {
	t.Helper()
	endpoint, err := cloud.Listen(t.TempDir())
	check(t, err)
	t.Cleanup(endpoint.Close)

	if in.sidecar.Args[0] != "serve" {
		t.Fatalf("the sidecar runs %q, want serve", in.sidecar.Args[0])
	}
	args := slices.Concat(in.sidecar.Args[1:], moreArgs, []string{"--extra-address="}) // Tests run side by side.
	// On Azure, this file is what points at the simulator.
	for _, file := range flagValues(endpoint.Args, "cloud-config") {
		args = append(args, "--cloud-config="+file)
	}
	return sidecar{cluster.StartShim(t, binary, in.sidecarEnv(t, endpoint), args...), cloud}
}

// sidecarEnv takes from the rig only what a pod gets from its surroundings, so that a
// variable which the manifest lacks is missed here too.
func (in install) sidecarEnv(t *testing.T, endpoint rig.Endpoint) []string {
	t.Helper()
	env := slices.DeleteFunc(slices.Clone(endpoint.Env), func(variable string) bool {
		return strings.HasPrefix(variable, "ARM_") || strings.HasPrefix(variable, "AWS_REGION=")
	})
	for _, variable := range in.sidecar.Env {
		if from := variable.ValueFrom; from != nil {
			variable.Value = string(object[corev1.Secret](t, in.documents, "Secret").Data[from.SecretKeyRef.Key])
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	if in.cloud != "azure" {
		return env
	}
	// Without a subscription, scaleshim would ask the host's metadata service.
	if !slices.Contains(env, "ARM_SUBSCRIPTION_ID="+armsim.SubscriptionID) {
		t.Fatal("the sidecar has no ARM_SUBSCRIPTION_ID")
	}
	if slices.Contains(env, "ARM_CLIENT_SECRET="+armsim.ClientSecret) {
		return env
	}
	// The rest is the work of Azure's webhook.
	if in.deployment.Spec.Template.Labels["azure.workload.identity/use"] != "true" {
		t.Fatal("the pod lacks the label that turns workload identity on")
	}
	account := object[corev1.ServiceAccount](t, in.documents, "ServiceAccount")
	return append(env,
		"AZURE_TENANT_ID="+armsim.TenantID,
		"AZURE_CLIENT_ID="+account.Annotations["azure.workload.identity/client-id"],
		"AZURE_FEDERATED_TOKEN_FILE="+write(t, path.Join(t.TempDir(), "token"), "federated"))
}

func (s sidecar) get(t *testing.T, route string) (code int, body string) {
	t.Helper()
	resp, err := http.Get("http://" + s.MetricsAddress + route)
	check(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(t, err)
	return resp.StatusCode, string(text)
}
