package deploy

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// inTreeAutoscaler is a Deployment that would reach the endpoint, whose files are in dir.
func inTreeAutoscaler(t *testing.T, endpoint rig.Endpoint, dir string) string {
	t.Helper()
	container := corev1.Container{
		Name: "cluster-autoscaler", Image: "registry.example/cluster-autoscaler:v1.36.0",
		Command:      append([]string{"./cluster-autoscaler"}, endpoint.Args...),
		VolumeMounts: []corev1.VolumeMount{{Name: "files", MountPath: dir}},
	}
	for _, variable := range endpoint.Env {
		name, value, _ := strings.Cut(variable, "=")
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
	}
	var d appsv1.Deployment
	d.APIVersion, d.Kind, d.Name = "apps/v1", "Deployment", "cluster-autoscaler"
	d.Spec.Template.Spec = corev1.PodSpec{
		Containers: []corev1.Container{container},
		Volumes:    []corev1.Volume{{Name: "files", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: dir}}}},
	}
	manifest, err := yaml.Marshal(d)
	check(t, err)
	return string(manifest)
}

func TestTheInjectedWatcherRunsOnReadPermissionsAlone(t *testing.T) {
	binary := cluster.BuildShim(t)
	for _, name := range rig.Clouds {
		t.Run(name, func(t *testing.T) {
			cloud, err := rig.New(name)
			check(t, err)
			cloud.(interface{ Deny(...string) }).Deny("SetDesiredCapacity", "TerminateInstanceInAutoScalingGroup", "SetInstanceProtection",
				"Microsoft.Compute/virtualMachineScaleSets/write", "Microsoft.Compute/virtualMachineScaleSets/delete/action")
			cloud.AddGroup(sim.GroupSpec{Name: workers, Max: 5, Desired: 1, Launch: sim.Launch{Outcome: sim.StockOut}})
			dir := t.TempDir()
			endpoint, err := cloud.Listen(dir)
			check(t, err)
			t.Cleanup(endpoint.Close)

			injected := run(t, inTreeAutoscaler(t, endpoint, dir), binary, "inject", "--read-only", imageFlag)
			watcher := object[appsv1.Deployment](t, injected, "Deployment").Spec.Template.Spec.Containers[1]
			var env []string
			for _, variable := range watcher.Env {
				env = append(env, variable.Name+"="+variable.Value)
			}
			// Without every variable, it might look for a real cloud.
			if !slices.Equal(env, append([]string{"GOMEMLIMIT=200MiB"}, endpoint.Env...)) || watcher.Args[0] != "serve" {
				t.Fatalf("the watcher runs %q with %q", watcher.Args, env)
			}
			shim := sidecar{cluster.StartShim(t, binary, env, watcher.Args[1:]...), cloud}
			shim.AwaitLog(t, "capacity failed")
			status := run(t, "", binary, "status", "--address="+shim.Address)
			// It runs outside a pod here, so it cannot reach its ConfigMap.
			cloudDenies := strings.Count(status, "denied") > strings.Count(status, "permission denied: no cluster is configured")
			if !strings.Contains(status, "read-only") || !strings.Contains(status, "failing since") || cloudDenies {
				t.Errorf("the status is:\n%s", status)
			}
			t.Log("\n", status, run(t, "", binary, "events", "--address="+shim.Address))
		})
	}
}
