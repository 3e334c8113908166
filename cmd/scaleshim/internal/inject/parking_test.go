package inject_test

import (
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/inject"
)

const (
	roleName = "name: scaleshim-parking.ops.scaler\n"
	// roleUses counts the four objects, and the reference to the role.
	roleUses = 5
)

var parking = inject.Options{Serve: full.Serve, Image: full.Image, Parking: true}

// parker is the Azure sample with a namespace, an account and a set that parks.
func parker(t *testing.T, pairs ...string) string {
	t.Helper()
	return edited(t, "azure", append([]string{
		"  name: autoscaler\n", "  name: autoscaler\n  namespace: ops\n",
		"      containers:", "      serviceAccountName: scaler\n      containers:",
		"1:10:pool", "1:10:Deallocate:pool",
	}, pairs...)...)
}

func notes(t *testing.T, input string, options inject.Options) string {
	t.Helper()
	result, err := inject.Convert([]byte(input), options)
	check(t, err)
	return strings.Join(result.Notes, "\n")
}

func wantTexts(t *testing.T, got string, counts map[string]int) {
	t.Helper()
	for text, want := range counts {
		if n := strings.Count(got, text); n != want {
			t.Errorf("%q is there %d times, want %d:\n%s", text, n, want, got)
		}
	}
}

func TestParkingAddsTheRoleAndTimeForTwoWrites(t *testing.T) {
	wantTexts(t, convert(t, parker(t), parking), map[string]int{
		roleName: roleUses, `"system:serviceaccount:ops:scaler"`: 1, "--nodes=1:10:Deallocate:pool": 1, "grpc_timeout: 60s": 1,
	})
	wantTexts(t, notes(t, parker(t), parking), map[string]int{"warning": 0, "deallocate/action": 1})
}

func TestASetThatParksWithoutTheFlagIsPointedOut(t *testing.T) {
	wantTexts(t, convert(t, parker(t), full), map[string]int{roleName: 0, "--nodes=1:10:Deallocate:pool": 1, "grpc_timeout: 30s": 1})
	for _, c := range []struct {
		input    string
		warnings int
	}{
		{parker(t), 1},
		{convert(t, parker(t), full), 1},
		{convert(t, parker(t), parking), 0},
		{parker(t, "Deallocate", "Delete"), 0},
		{edited(t, "aws", "0:4:gpu", "0:4:Deallocate:gpu"), 0},
	} {
		wantTexts(t, notes(t, c.input, full), map[string]int{"pass --parking": c.warnings})
	}
}

func TestParkingCanBeAddedLater(t *testing.T) {
	converted := convert(t, parker(t), full)
	later := convert(t, strings.Replace(converted, "grpc_timeout: 30s", "cert: /mine # kept\n    grpc_timeout: 30s", 1), parking)
	wantTexts(t, later, map[string]int{roleName: roleUses, "cert: /mine # kept": 1, "grpc_timeout: 60s": 1, "grpc_timeout": 1})
	same(t, later, convert(t, later, full))
	wantTexts(t, notes(t, converted, parking), map[string]int{"nothing changed": 0, "restart": 1})
	wantTexts(t, notes(t, later, parking), map[string]int{"nothing changed": 1})

	for timeout, want := range map[string]string{"grpc_timeout: 2m": "grpc_timeout: 2m", "": "grpc_timeout: 60s"} {
		wantTexts(t, convert(t, strings.Replace(converted, "grpc_timeout: 30s", timeout, 1), parking), map[string]int{want: 1})
	}
	// As from kubectl get deploy: the client's file may hold settings that must not be replaced.
	alone, _, _ := strings.Cut(converted, "---\n")
	wantTexts(t, convert(t, alone, parking), map[string]int{roleName: roleUses, "kind: ConfigMap": 0, "resourceVersion": 0})
	wantTexts(t, notes(t, alone, parking), map[string]int{"set grpc_timeout to 60s": 1})
}

func TestAutoscalersWithOneAccountShareTheRole(t *testing.T) {
	both := parker(t) + "---\n" + parker(t, "name: autoscaler", "name: second")
	wantTexts(t, convert(t, both, parking), map[string]int{roleName: roleUses, "grpc_timeout: 60s": 2})
}

func TestTheSidecarReachesTheAutoscalersCluster(t *testing.T) {
	const (
		automount = "automountServiceAccountToken: "
		account   = "---\n{kind: ServiceAccount, metadata: {name: scaler, namespace: ops}, " + automount + "false}\n"
		mounts    = "        volumeMounts:\n"
		token     = "mountPath: /var/run/secrets/kubernetes.io/serviceaccount"
	)
	off := []string{"initContainers: []", automount + "false"}
	for name, c := range map[string]struct {
		input string
		want  map[string]int
	}{
		"the usual token":    {parker(t), map[string]int{automount: 0}},
		"off in the pod":     {parker(t, off...), map[string]int{automount + "true": 1, automount: 1}},
		"off in the account": {parker(t) + account, map[string]int{automount + "true": 1}},
		"a token of its own": {parker(t, append(off, mounts, mounts+"        - {name: token, "+token+"}\n")...), map[string]int{token: 2, automount + "false": 1}},
		"another address":    {parker(t, "ARM_USE_MANAGED_IDENTITY_EXTENSION", "KUBERNETES_SERVICE_HOST"), map[string]int{"KUBERNETES_SERVICE_HOST": 2}},
		"a kubeconfig": {
			parker(t, "--balancing-label=pool", "--kubeconfig, /etc/kubernetes/azure.json/k", "      serviceAccountName: scaler\n", ""),
			map[string]int{"--kubeconfig": 2, "--kubeconfig=/etc/kubernetes/azure.json/k": 1, "ClusterRole": 0},
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantTexts(t, convert(t, c.input, parking), c.want)
			wantTexts(t, convert(t, convert(t, c.input, full), parking), c.want)
		})
	}
}

func TestTheNamespaceMayComeFromTheFlag(t *testing.T) {
	options := parking
	options.Namespace = "ops"
	wantTexts(t, convert(t, parker(t, "  namespace: ops\n", ""), options), map[string]int{roleName: roleUses})
}

func TestParkingThatCannotWorkGetsItsCause(t *testing.T) {
	converted := convert(t, parker(t), full)
	for cause, c := range map[string]struct {
		input   string
		options inject.Options
	}{
		"only for Azure":        {sample(t, "aws"), parking},
		"pass --namespace":      {parker(t, "  namespace: ops\n", ""), parking},
		"default service":       {parker(t, "      serviceAccountName: scaler\n", ""), parking},
		"not a valid name":      {parker(t, "Name: scaler", `Name: a" || "b`), parking},
		"has --kubernetes":      {parker(t, "--balancing-label=pool", "--kubernetes=https://other"), parking},
		"--kubeconfig names /k": {parker(t, "--balancing-label=pool", "--kubeconfig=/k"), parking},
		"cannot be read":        {strings.Replace(converted, "grpc_timeout: 30s", "grpc_timeout: soon", 1), parking},
		"drop one or the other": {parker(t), inject.Options{Serve: full.Serve, Image: full.Image, Parking: true, ReadOnly: true}},
		"not used with":         {parker(t), inject.Options{Serve: full.Serve, Image: full.Image, ReadOnly: true, Namespace: "ops"}},
		"namespace is ops":      {parker(t), inject.Options{Serve: full.Serve, Image: full.Image, Parking: true, Namespace: "other"}},
		`--namespace is "a.b"`:  {parker(t), inject.Options{Serve: full.Serve, Image: full.Image, Parking: true, Namespace: "a.b"}},
	} {
		if result, err := inject.Convert([]byte(c.input), c.options); err == nil || !strings.Contains(err.Error(), cause) || result.Manifests != nil {
			t.Errorf("got %v and %d bytes, want %q and none", err, len(result.Manifests), cause)
		}
	}
}
