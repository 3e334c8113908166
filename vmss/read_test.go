package vmss_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

func TestListSpellsMachinesAsTheirNodesDo(t *testing.T) {
	inBothModes(t, func(t *testing.T, w *world) {
		w.SetFaults(sim.Faults{PageSize: 2, Skew: 5 * time.Minute})
		readings := w.start(poolOf(5, sim.Launch{}), sim.GroupSpec{Name: "b", Max: 1}, sim.GroupSpec{Name: "c", Min: 1, Max: 2, Running: 1})
		equal(t, "groups", len(readings), 3)
		group := readings[0].Group
		equal(t, "ID", group.ID, pool)
		equal(t, "desired", group.Desired, 5)
		equal(t, "machines", len(group.Machines), 5)
		equal(t, "skew", time.Until(group.Now), 5*time.Minute)
		uids := map[string]bool{"": true}
		for i, m := range group.Machines {
			equal(t, "provider ID", m.ProviderID, w.vm(i))
			equal(t, "state", m.State, cloud.Running)
			equal(t, "age", group.Now.Sub(m.Launched), 24*time.Hour)
			equal(t, "UID is empty or repeated", uids[m.UID], false)
			uids[m.UID] = true
		}
		equal(t, "bounds", [2]int{readings[2].Group.Min, readings[2].Group.Max}, [2]int{1, 2})
	})
}

func TestOnlyTheResourceGroupIsLowerCased(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		name := strings.ToUpper(armsim.ResourceGroup) + "-pool"
		id := w.start(sim.GroupSpec{Name: name, Max: 1, Running: 1})[0].Group.Machines[0].ProviderID
		equal(t, "provider ID", id, "azure:///subscriptions/"+armsim.SubscriptionID+
			"/resourceGroups/sim-nodes/providers/Microsoft.Compute/virtualMachineScaleSets/SIM-NODES-pool/virtualMachines/0")
	})
}

func TestStatesOfAMachine(t *testing.T) {
	inBothModes(t, func(t *testing.T, w *world) {
		w.start(poolOf(5, sim.Launch{Outcome: sim.StockOut}))
		w.SetPower(w.vm(0), "deallocated")
		w.SetPower(w.vm(1), "stopped")
		w.MarkFailed(w.vm(1), "VMStartTimedOut", "It did not start.")
		w.MarkFailed(w.vm(2), "NetworkingInternalOperationError", "The network hiccuped.")
		read := w.grow(1)
		w.remove(read, read.Machines[3])

		machines := w.read(cloud.Poll).Machines
		for i, want := range []cloud.State{cloud.Stopped, cloud.Stopped, cloud.Running, cloud.Leaving, cloud.Running, cloud.Creating} {
			equal(t, machines[i].ProviderID, machines[i].State, want)
		}
		equal(t, "failure of a deallocated VM", machines[0].Failure, nil)
		wantFailure(t, machines[2].Setback, "NetworkingInternalOperationError", cloud.Other)
		wantFailure(t, machines[5].Failure, "ZonalAllocationFailed", cloud.OutOfResources)
	})
}

func TestAFailedVMWithNoInstanceViewIsTakenToRun(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.AddGroup(poolOf(1, sim.Launch{}))
		w.MarkFailed(w.vm(0), "InternalOperationError", "Oh dear.")
		w.meddle("virtualMachines$", w.rewrite(`"instanceView"`, `"other"`))
		equal(t, "state", w.start()[0].Group.Machines[0].State, cloud.Running)
	})
}

func TestABootingVMIsCreating(t *testing.T) {
	simulate(t, armsim.Options{BootTime: time.Minute}, func(t *testing.T, w *world) {
		w.start(poolOf(0, sim.Launch{}))
		w.grow(1)
		equal(t, "state", w.read(cloud.Poll).Machines[0].State, cloud.Creating)
		time.Sleep(time.Minute)
		equal(t, "state", w.read(cloud.Poll).Machines[0].State, cloud.Running)
	})
}

func TestAReplyThatLacksSomethingIsNotReadAsZero(t *testing.T) {
	for name, meddle := range map[string]func(*world){
		"no capacity":     func(w *world) { w.meddle(pool+"$", w.rewrite(`"capacity"`, `"other"`)) },
		"no sku":          func(w *world) { w.meddle(pool+"$", w.rewrite(`"sku"`, `"other"`)) },
		"no list":         func(w *world) { w.meddle("virtualMachines$", answer(http.StatusOK, `{}`)) },
		"half a list":     func(w *world) { w.meddle("virtualMachines$", answer(http.StatusOK, `{"value":[{"id":"/a"}`)) },
		"a VM with no ID": func(w *world) { w.meddle("virtualMachines$", answer(http.StatusOK, `{"value":[{}]}`)) },
		"a proxy's page":  func(w *world) { w.meddle("virtualMachines$", answer(http.StatusOK, `<html>`)) },
		"a proxy's 404":   func(w *world) { w.meddle(pool+"$", answer(http.StatusNotFound, `<html>`)) },
		"endless pages":   func(w *world) { w.meddle("Machines$", answer(http.StatusOK, `{"value":[],"nextLink":"/Machines"}`)) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
				w.start(poolOf(3, sim.Launch{}))
				meddle(w)
				err := w.tryRead(cloud.Grow).Err
				wantError(t, err, nil, pool)
				equal(t, "the group is dropped", errors.Is(err, cloud.ErrNotFound) || errors.Is(err, cloud.ErrUnsupported), false)
			})
		})
	}
}

func TestAFlexibleSetClaimsOnlyItsOwnVMs(t *testing.T) {
	simulate(t, armsim.Options{Flexible: true}, func(t *testing.T, w *world) {
		w.meddle("virtualMachines$", w.rewrite("virtualMachineScaleSets/"+pool, "virtualMachineScaleSets/another"))
		equal(t, "machines", len(w.start(poolOf(2, sim.Launch{}))[0].Group.Machines), 0)
	})
}

func TestAFlexibleSetWithoutAProfileIsLeftOut(t *testing.T) {
	simulate(t, armsim.Options{Flexible: true}, func(t *testing.T, w *world) {
		w.meddle("ScaleSets$", w.rewrite(`"sku"`, `"other"`))
		wantError(t, w.start(poolOf(0, sim.Launch{}))[0].Err, cloud.ErrUnsupported, "scaling profile")
	})
}

func TestOneSickSetSparesTheOthers(t *testing.T) {
	inBothModes(t, func(t *testing.T, w *world) {
		w.SetFaults(sim.Faults{Unreadable: pool})
		readings := w.start(poolOf(1, sim.Launch{}), sim.GroupSpec{Name: "well", Max: 1, Running: 1})
		equal(t, "ID", readings[0].Group.ID, pool)
		wantError(t, readings[0].Err, nil, "InternalExecutionError")
		equal(t, "error", readings[1].Err, nil)
	})
}

func TestASetThatHasGoneIsNotFound(t *testing.T) {
	inBothModes(t, func(t *testing.T, w *world) {
		read := w.start(poolOf(1, sim.Launch{}))[0].Group
		w.RemoveGroup(pool)
		wantError(t, w.tryRead(cloud.Check).Err, cloud.ErrNotFound)
		wantError(t, w.backend.Resize(t.Context(), read, 2), cloud.ErrNotFound)
		equal(t, "groups", len(w.list()), 0)
	})
}

func TestAReadOutlastsPassingErrors(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		var failed, throttled int
		w.options.Observe = func(call cloud.Call) {
			if call.Throttled {
				throttled++
			} else if call.Failed {
				failed++
			}
		}
		w.start(poolOf(1, sim.Launch{}))
		w.SetFaults(sim.Faults{Throttles: 1, ServerErrors: 1})
		equal(t, "machines", len(w.read(cloud.Check).Machines), 1)
		equal(t, "failed and throttled calls", [2]int{failed, throttled}, [2]int{1, 1})
	})
}

func TestLinksAreFollowedOnlyAtTheEndpoint(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.SetFaults(sim.Faults{PageSize: 1})
		hosts := map[string]bool{}
		w.meddle("virtualMachines$", func(out http.ResponseWriter, r *http.Request) {
			hosts[r.URL.Host] = true
			w.rewrite("https://"+r.URL.Host, "https://elsewhere.invalid")(out, r)
		})
		equal(t, "machines", len(w.start(poolOf(3, sim.Launch{}))[0].Group.Machines), 3)
		equal(t, "hosts called", len(hosts), 1)
	})
}

func TestSurges(t *testing.T) {
	overprovision := func(m *armsim.Model) { m.Overprovision = true }
	for name, c := range map[string]struct {
		act  func(*world)
		want bool
	}{
		"overprovisioning":  {func(w *world) { w.Configure(pool, overprovision); w.grow(5) }, true},
		"a rolling upgrade": {func(w *world) { w.Surge(pool, time.Hour) }, true},
		"a wrong capacity":  {func(w *world) { w.Drift(pool, 6) }, false},
		"a wrong capacity while overprovisioning": {func(w *world) {
			w.Configure(pool, overprovision)
			w.grow(1)
			w.Drift(pool, 7)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
				w.start(poolOf(10, sim.Launch{}))
				c.act(w)
				group := w.read(cloud.Poll)
				equal(t, "more VMs than capacity", len(group.Machines) > group.Desired, true)
				equal(t, "surging", group.Surging, c.want)
			})
		})
	}
}

func TestOnlyASettledUniformSetIsShrinkable(t *testing.T) {
	for name, c := range map[string]struct {
		options armsim.Options
		act     func(*world)
		want    bool
	}{
		"settled":  {want: true},
		"flexible": {options: armsim.Options{Flexible: true}},
		"stalled":  {options: armsim.Options{Stall: true}},
		"another writer is launching": {act: func(w *world) {
			w.SetLaunch(pool, sim.Launch{Delay: time.Hour})
		}},
		"a VM is being deleted": {act: func(w *world) {
			read := w.read(cloud.Check)
			w.remove(read, read.Machines[0])
		}},
		"no ETag": {act: func(w *world) { w.meddle(pool+"$", w.rewrite(`"etag"`, `"other"`)) }},
		"increases need the write limit": {act: func(w *world) {
			for range 6 {
				w.grow(1)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, c.options, func(t *testing.T, w *world) {
				w.start(poolOf(2, sim.Launch{Outcome: sim.Silent}))
				w.grow(2)
				if c.act != nil {
					c.act(w)
				}
				read := w.read(cloud.Shrink)
				equal(t, "shrinkable", read.Shrinkable && !read.OnlyShrinksEmpty, c.want)
			})
		})
	}
}

func TestFindingsOfASet(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		equal(t, "findings of a plain set", len(w.start(poolOf(2, sim.Launch{}))[0].Group.Findings), 0)
		w.Configure(pool, func(m *armsim.Model) { m.Overprovision, m.SpotPolicy = true, "Deallocate" })
		w.SetPower(w.vm(0), "deallocated")
		w.Drift(pool, 1)
		w.meddle(pool+"$", w.rewrite(`"overprovision"`, `"singlePlacementGroup":true,"overprovision"`))
		findings := w.read(cloud.Check).Findings
		for _, words := range []string{"overprovision=false", "eviction policy Delete", "start or delete", "below the number of VMs", "placement group"} {
			wantFinding(t, findings, cloud.Warning, words)
		}
	})
}

func TestASlowListIsNoOlderThanTheLastRead(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.start(poolOf(0, slowLaunch), sim.GroupSpec{Name: "slow", Max: 9})
		w.grow(2)
		w.SetDesired("slow", 1)
		w.meddle("slow/virtualMachines$", func(out http.ResponseWriter, r *http.Request) {
			time.Sleep(launchTakes)
			equal(t, "machines in the Read", len(w.read(cloud.Poll).Machines), 2)
			w.ServeHTTP(out, r)
		})
		equal(t, "machines in the List", len(w.list()[0].Group.Machines), 2)
	})
}
