package binary

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
)

// loads go to our own server on loopback. Each is finite.
var loads = map[string]func(*testing.T, *cluster.Shim){
	"idle connections with large headers": func(t *testing.T, shim *cluster.Shim) {
		// The smaller header is within the limit, so its connection is not closed for it.
		for _, size := range []int{1000 << 10, 7 << 10} {
			unfinished := []byte("GET /metrics HTTP/1.1\r\nHost: a\r\nX-Padding: " + strings.Repeat("x", size))
			for range 300 {
				conn, err := net.Dial("tcp", shim.MetricsAddress)
				check(t, err)
				t.Cleanup(func() { _ = conn.Close() })
				_, _ = conn.Write(unfinished) // The server may hang up.
			}
		}
	},
	"large requests on one connection": func(t *testing.T, shim *cluster.Shim) {
		client := dial(t, shim.Address)
		atOnce(40, func() { askAboutAHugeName(t, client) })
	},
	"large requests on many connections": func(t *testing.T, shim *cluster.Shim) {
		atOnce(40, func() { askAboutAHugeName(t, dial(t, shim.Address)) })
	},
	"large requests for reflection": func(t *testing.T, shim *cluster.Shim) {
		client := reflectionpb.NewServerReflectionClient(connect(t, shim.Address))
		atOnce(24, func() {
			stream, err := client.ServerReflectionInfo(t.Context())
			if err == nil {
				_ = stream.Send(&reflectionpb.ServerReflectionRequest{Host: hugeName()}) // Recv has the error.
				_, err = stream.Recv()
			}
			if status.Code(err) != codes.ResourceExhausted {
				t.Errorf("got %.200v, want a refusal", err)
			}
		})
	},
	"large metadata": func(t *testing.T, shim *cluster.Shim) {
		client := dial(t, shim.Address)
		ctx := metadata.AppendToOutgoingContext(t.Context(), "padding", hugeName()[:1<<20])
		if _, err := client.GPULabel(ctx, &pb.GPULabelRequest{}); err == nil {
			t.Error("a megabyte of metadata is accepted")
		}
	},
	"listings in parallel": func(t *testing.T, shim *cluster.Shim) {
		client := dial(t, shim.Address)
		atOnce(300, func() {
			if reply, err := client.NodeGroupNodes(t.Context(), &pb.NodeGroupNodesRequest{Id: "pool"}); len(reply.GetInstances()) != poolSize {
				t.Errorf("got %d instances (%v)", len(reply.GetInstances()), err)
			}
		})
	},
}

const poolSize = 5000

var hugeName = sync.OnceValue(func() string { return strings.Repeat("x", 8<<20-100) })

func askAboutAHugeName(t *testing.T, client pb.CloudProviderClient) {
	_, err := client.NodeGroupNodes(t.Context(), &pb.NodeGroupNodesRequest{Id: hugeName()})
	if code := status.Code(err); code != codes.NotFound && code != codes.ResourceExhausted {
		t.Errorf("got %.200v", err)
	}
}

func atOnce(n int, call func()) {
	var running sync.WaitGroup
	for range n {
		running.Go(call)
	}
	running.Wait()
}

// testLoad wants the process within the manifests' limit, and still answering
// both the kubelet and the autoscaler.
func testLoad(t *testing.T, m machine) {
	if m.name != "aws" {
		t.Skip("the bounds do not depend on the cloud")
	}
	m.cloud.AddGroup(sim.GroupSpec{Name: "pool", Max: poolSize, Running: poolSize})
	for name, load := range loads {
		t.Run(name, func(t *testing.T) {
			shim := cluster.StartShim(t, m.binary, m.Env, m.Args...)
			load(t, shim)

			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := dial(t, shim.Address).Refresh(ctx, &pb.RefreshRequest{}, grpc.WaitForReady(true))
			check(t, err)
			for _, route := range []string{"healthz", "metrics"} {
				reply, err := http.Get(fmt.Sprintf("http://%s/%s", shim.MetricsAddress, route))
				check(t, err)
				check(t, reply.Body.Close())
				if reply.StatusCode != http.StatusOK {
					t.Errorf("/%s answers %s", route, reply.Status)
				}
			}
			peak := shim.PeakMiB(t)
			if t.Logf("peak memory: %.0f MiB", peak); peak > memoryCapMiB {
				t.Errorf("that is above %d MiB", memoryCapMiB)
			}
		})
	}
}
