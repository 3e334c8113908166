package bench

import (
	"testing"
	"time"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
)

// TestTheShieldOfALargeGroup grows a group of 1,000 machines for an hour. A small group grows in the same instant.
// With a pause of over a minute, each increase sets and clears every flag.
func TestTheShieldOfALargeGroup(t *testing.T) {
	for _, pause := range []time.Duration{30 * time.Second, 90 * time.Second, 10 * time.Minute} {
		onStage(t, pause.String(), pause < 10*time.Minute, newAWS, func(s *stage) {
			s.addGroups(1, sim.GroupSpec{Running: 1000})
			s.addGroups(1, sim.GroupSpec{Running: 1})
			s.cloud.SetFaults(slowCloud)
			s.startShim()
			conn, slowest := s.shim.Dial(), make([]time.Duration, 2)
			for range time.Hour / pause {
				asked, done := time.Now(), make(chan error, 2)
				for _, group := range s.groups {
					go func() {
						_, err := conn.NodeGroupIncreaseSize(s.t.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: group, Delta: 1})
						done <- err
					}()
				}
				s.check(<-done)
				s.check(<-done)
				for i, group := range s.groups {
					writes := s.cloud.State(group).Writes
					slowest[i] = max(slowest[i], writes[len(writes)-1].At.Sub(asked))
				}
				time.Sleep(pause - time.Since(asked))
			}
			s.report("until the large group's increase is sent", slowest[0], 3*time.Second)
			// A description, the activities and one call for the flags come first.
			s.report("until the small group's is", slowest[1], 4*slowCloud.Latency)
			s.t.Logf("calls in the hour: %v", s.cloud.Calls())
		})
	}
}
