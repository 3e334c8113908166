package deploy

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim/testcert"
)

// secret is the directory from which scaleshim reads its TLS files.
type secret struct{ cert, key, clientCA string }

func newSecret(t *testing.T, authority testcert.Identity) secret {
	t.Helper()
	dir := t.TempDir()
	s := secret{filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"), filepath.Join(dir, "ca.crt")}
	s.rotate(t, authority)
	return s
}

func (s secret) rotate(t *testing.T, authority testcert.Identity) {
	t.Helper()
	server := authority.Issue(t)
	write(t, s.cert, read(t, server.Cert))
	write(t, s.key, read(t, server.Key))
	write(t, s.clientCA, read(t, authority.Cert))
}

func (s secret) flags() []string {
	return []string{"--tls-cert=" + s.cert, "--tls-key=" + s.key, "--tls-client-ca=" + s.clientCA}
}

// One scaleshim runs throughout. The autoscaler reads its own files only at its start.
func TestAutoscalerOverMutualTLS(t *testing.T) {
	cluster.RequireAutoscaler(t)
	c, in := cluster.Start(t), plainInstall(t, "aws")
	old, fresh := testcert.NewAuthority(t), testcert.NewAuthority(t)
	files := newSecret(t, old)
	shim := in.startSidecar(t, cluster.BuildShim(t), oneEmptyGroup, files.flags()...)
	start := func(issuer, trusted testcert.Identity) *cluster.Process {
		client := issuer.Issue(t)
		return c.StartAutoscaler(t, cluster.Autoscaler{
			Address:      shim.Address,
			ClientConfig: fmt.Sprintf("cert: %q\nkey: %q\ncacert: %q\n", client.Cert, client.Key, trusted.Cert),
		})
	}
	grow := func(autoscaler *cluster.Process, to int) {
		t.Helper()
		autoscaler.Await(t, shim.hasMachines(to))
		machine := shim.cloud.State(workers).Working()[to-1]
		c.AddNode(t, cluster.Node{Name: nodeName(machine), ProviderID: machine.ProviderID, Ready: true})
		autoscaler.Await(t, func() error { return want("pending pods", c.Pending(t), 0) })
	}

	autoscaler := start(old, old)
	c.AddPods(t, 1, nil)
	grow(autoscaler, 1)
	t.Log("scaled up over mutual TLS")

	files.rotate(t, fresh)
	c.AddPods(t, 1, nil)
	grow(autoscaler, 2)
	autoscaler.Kill()
	t.Log("the open connection outlived a rotation of all three files")

	c.AddPods(t, 1, nil)
	autoscaler = start(old, fresh)
	autoscaler.AwaitLog(t, "remote error: tls: ")
	autoscaler.Kill()
	check(t, shim.hasMachines(2)())
	t.Log("a new connection with a certificate of the old authority was refused")

	write(t, files.cert, "half a file")
	grow(start(fresh, fresh), 3)
	shim.AwaitLog(t, "a TLS file is broken")
	t.Log("the new authority was admitted, by the last good certificate after its file broke")
}
