package awssim_test

// Other tests prove that scaleshim avoids certain harms. These prove that the
// simulator would inflict them.

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

const (
	describe = "Action=DescribeAutoScalingGroups"
	resizeTo = "Action=SetDesiredCapacity&AutoScalingGroupName=pool&DesiredCapacity="
)

func withGroup(t *testing.T, spec sim.GroupSpec, test func(t *testing.T, c *awssim.Cloud, call func(query string) string)) {
	synctest.Test(t, func(t *testing.T) {
		c := awssim.New()
		spec.Name = "pool"
		c.AddGroup(spec)
		test(t, c, func(query string) string {
			reply := httptest.NewRecorder()
			c.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/?"+query, nil))
			return reply.Body.String()
		})
	})
}

func TestALaunchThatCrossesAShrinkCostsTheOldestMachine(t *testing.T) {
	spec := sim.GroupSpec{Max: 5, Desired: 3, Running: 2, Launch: sim.Launch{Delay: 5 * time.Second}}
	withGroup(t, spec, func(t *testing.T, c *awssim.Cloud, call func(string) string) {
		call(resizeTo + "2")
		if got := call("Action=DescribeScalingActivities"); strings.Contains(got, "Launching") {
			t.Errorf("the launch under way can be seen: %s", got)
		}
		time.Sleep(11 * time.Second)
		if got := len(c.State("pool").Working()); got != 3 {
			t.Errorf("%d machines work before the victim is chosen, want 3", got)
		}
		time.Sleep(time.Second)
		if state := c.State("pool"); state.Machines[0].End != sim.ScaledIn || len(state.Working()) != 2 {
			t.Errorf("got %+v", state)
		}
	})
}

func TestTerminatingTwiceDecrementsTwice(t *testing.T) {
	withGroup(t, sim.GroupSpec{Max: 5, Running: 3}, func(t *testing.T, c *awssim.Cloud, call func(string) string) {
		id := c.State("pool").Machines[2].ProviderID
		for range 2 {
			call("Action=TerminateInstanceInAutoScalingGroup&ShouldDecrementDesiredCapacity=true&InstanceId=" + id[strings.LastIndex(id, "/")+1:])
		}
		time.Sleep(time.Minute)
		if state := c.State("pool"); state.Desired != 1 || state.Machines[2].Decrements != 2 || state.Machines[0].End != sim.ScaledIn {
			t.Errorf("got %+v", state)
		}
	})
}

func TestStaleReadsShowThePast(t *testing.T) {
	withGroup(t, sim.GroupSpec{Max: 5}, func(t *testing.T, c *awssim.Cloud, call func(string) string) {
		c.SetFaults(sim.Faults{StaleBy: 5 * time.Second})
		call(resizeTo + "1")
		if got := call(describe); !strings.Contains(got, "<DesiredCapacity>0<") || strings.Contains(got, "InstanceId") {
			t.Errorf("at once: got %s", got)
		}
		time.Sleep(5 * time.Second)
		if got := call(describe); !strings.Contains(got, "<DesiredCapacity>1<") || !strings.Contains(got, "InstanceId") {
			t.Errorf("later: got %s", got)
		}
	})
}

func TestBoundsAreEnforced(t *testing.T) {
	withGroup(t, sim.GroupSpec{Min: 1, Max: 2, Running: 1}, func(t *testing.T, c *awssim.Cloud, call func(string) string) {
		for size, want := range map[string]string{"0": "below min value", "3": "above max value"} {
			if got := call(resizeTo + size); !strings.Contains(got, want) || c.State("pool").Desired != 1 {
				t.Errorf("%s: got %s", size, got)
			}
		}
	})
}

func idOf(m sim.Machine) string { return m.ProviderID[strings.LastIndex(m.ProviderID, "/")+1:] }

func TestADecrementForAnInstanceThatWasReplacedFirstCostsAnother(t *testing.T) {
	withGroup(t, sim.GroupSpec{Max: 5, Running: 2}, func(t *testing.T, c *awssim.Cloud, call func(string) string) {
		old := c.State("pool").Machines[1]
		c.Replace(old.ProviderID, time.Hour)
		call("Action=TerminateInstanceInAutoScalingGroup&ShouldDecrementDesiredCapacity=true&InstanceId=" + idOf(old))
		time.Sleep(7 * time.Second)
		if state := c.State("pool"); state.Machines[0].End != sim.ScaledIn {
			t.Errorf("got %+v", state)
		}
	})
}

func TestAFlagSparesAnInstanceOnlyUntilItIsCleared(t *testing.T) {
	withGroup(t, sim.GroupSpec{Max: 5, Running: 1}, func(t *testing.T, c *awssim.Cloud, call func(string) string) {
		protect := "Action=SetInstanceProtection&AutoScalingGroupName=pool&InstanceIds.member.1=" + idOf(c.State("pool").Machines[0])
		if got := call(protect + "&InstanceIds.member.2=i-0&ProtectedFromScaleIn=true"); c.State("pool").Machines[0].Protected {
			t.Errorf("one bad ID did not spoil the batch: %s", got)
		}
		call(protect + "&ProtectedFromScaleIn=true")
		call(resizeTo + "0")
		for _, want := range []sim.End{sim.Alive, sim.ScaledIn} {
			if time.Sleep(time.Minute); c.State("pool").Machines[0].End != want {
				t.Errorf("got %+v, want the end %d", c.State("pool"), want)
			}
			call(protect + "&ProtectedFromScaleIn=false")
		}
	})
}

func TestALaunchGivesItsCause(t *testing.T) {
	const gap = "difference between desired and actual capacity, increasing"
	for name, c := range map[string]struct {
		happen func(c *awssim.Cloud, machine string)
		want   string
	}{
		"a larger size":     {func(c *awssim.Cloud, _ string) { c.SetDesired("pool", 2) }, gap},
		"an end by ID":      {(*awssim.Cloud).Terminate, gap},
		"an interruption":   {(*awssim.Cloud).Evict, "unhealthy instance needing to be replaced"},
		"a health check":    {func(c *awssim.Cloud, m string) { c.MarkUnhealthy(m, time.Second) }, "unhealthy instance needing to be replaced"},
		"a recommendation":  {func(c *awssim.Cloud, m string) { c.Replace(m, time.Hour) }, "launched in response to an EC2 instance rebalance"},
		"a refresh":         {func(c *awssim.Cloud, _ string) { c.StartRefresh("pool") }, "launched in response to an instance refresh"},
		"a surging refresh": {func(c *awssim.Cloud, _ string) { c.StartRefreshWith("pool", awssim.Refresh{LaunchesFirst: true}) }, "launched in response to an instance refresh"},
	} {
		withGroup(t, sim.GroupSpec{Max: 5, Running: 1}, func(t *testing.T, cloud *awssim.Cloud, call func(string) string) {
			c.happen(cloud, cloud.State("pool").Machines[0].ProviderID)
			time.Sleep(10 * time.Second)
			got := call("Action=DescribeScalingActivities")
			if !strings.Contains(got, c.want) || strings.Count(got, "Launching") != 1 {
				t.Errorf("%s: got %s", name, got)
			}
		})
	}
}

func TestASurplusOfProtectedInstancesIsRecordedOnce(t *testing.T) {
	withGroup(t, sim.GroupSpec{Max: 5, Running: 1}, func(t *testing.T, c *awssim.Cloud, call func(string) string) {
		c.Protect(c.State("pool").Machines[0].ProviderID, true)
		call(resizeTo + "0")
		time.Sleep(time.Hour)
		if got := call("Action=DescribeScalingActivities"); strings.Count(got, "Cancelled") != 1 {
			t.Errorf("got %s", got)
		}
	})
}

func TestAnInstanceRefusesAFlagWhileItsRootVolumeIsReplaced(t *testing.T) {
	withGroup(t, sim.GroupSpec{Max: 5, Running: 1}, func(t *testing.T, c *awssim.Cloud, call func(string) string) {
		machine := c.State("pool").Machines[0]
		c.ReplaceRootVolume(machine.ProviderID, time.Minute)
		for _, want := range []bool{false, true} {
			got := call("Action=SetInstanceProtection&AutoScalingGroupName=pool&ProtectedFromScaleIn=true&InstanceIds.member.1=" + idOf(machine))
			if state := c.State("pool"); state.Machines[0].Protected != want || len(state.Machines) != 1 {
				t.Errorf("got %s and %+v, want the flag to be %t", got, state, want)
			}
			time.Sleep(time.Minute)
		}
	})
}
