// Package demo plays a stock-out and the fallback against a real server, making
// the calls that an autoscaler would.
package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
)

// The demo's groups. The first is out of stock.
const (
	Preferred = "preferred"
	Fallback  = "fallback"
)

const (
	pods        = 2
	launchDelay = time.Second
	// loopEvery is far shorter than an autoscaler's loop, to keep the demo brisk.
	loopEvery = 200 * time.Millisecond
	patience  = time.Minute
)

// Populate gives a simulated cloud the demo's groups.
func Populate(cloud sim.Cloud) {
	cloud.AddGroup(sim.GroupSpec{Name: Preferred, Max: 10, Launch: sim.Launch{Outcome: sim.StockOut, Delay: launchDelay}})
	cloud.AddGroup(sim.GroupSpec{Name: Fallback, Max: 10, Launch: sim.Launch{Delay: launchDelay}})
}

// Play writes the timeline as it happens. Every figure in it comes from a reply of
// the server or from the simulator.
func Play(ctx context.Context, out io.Writer, client pb.CloudProviderClient, cloud sim.Cloud) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p := &player{out: out, client: client, cloud: cloud, started: time.Now()}
	for _, act := range []func(context.Context) error{p.stockOut, p.fallback, p.tidyUp} {
		if err := act(ctx); err != nil {
			return fmt.Errorf("playing the demo: %w", err)
		}
	}
	return nil
}

// Hints are commands to paste while the demo's server is up.
func Hints(address string) string {
	return fmt.Sprintf(`  scaleshim status --address=%[1]s
  grpcurl -plaintext %[1]s %[2]s/NodeGroups
  grpcurl -plaintext -d '{"id":"%[3]s","delta":1}' %[1]s %[2]s/NodeGroupIncreaseSize
  grpcurl -plaintext -d '{"id":"%[3]s"}' %[1]s %[2]s/NodeGroupNodes
`, address, pb.CloudProvider_ServiceDesc.ServiceName, Preferred)
}
