package placeholder_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

// world is a ledger, the cloud behind it and a clock.
type world struct {
	*placeholder.Ledger
	script *testscript.TestScript
	now    time.Time
	skew   time.Duration
	cloud  cloud.Group
	// retries says that the cloud keeps trying to fill a gap.
	retries bool
	// omitted are the machines that readings leave out.
	omitted words
	serial  uint64
	callers map[string]*caller
	// nodes are the cluster's, by name, for a group that parks.
	nodes       map[string]*cloud.Node
	unreachable bool
}

var worldCommands = map[string]func(*world, words) error{
	"group":           (*world).start,
	"cloud":           changing((*world).changeCloud),
	"machine":         changing((*world).changeMachine),
	"launch":          changing(func(w *world, ids words) { w.addMachines(0, ids) }),
	"drop":            changing((*world).drop),
	"fail":            changing(func(w *world, args words) { w.cloud.Failure = w.failure(args[0]) }),
	"after":           changing(func(w *world, args words) { w.now = w.now.Add(w.duration(args[0])) }),
	"lower":           (*world).lower,
	"repair":          (*world).repair,
	"protect":         (*world).protect,
	"unprotect":       (*world).unprotect,
	"node":            infallible((*world).setNode),
	"tend":            infallible((*world).tend),
	"counts":          infallible((*world).wantCounts),
	"unplaced":        infallible(func(w *world, ids words) { w.NoteUnplaced(ids) }),
	"uncertain-write": infallible(func(w *world, args words) { w.Doubt(w.now, w.number(args[0])) }),
	"sizes": infallible(func(w *world, args words) {
		w.want("sizes", fmt.Sprintf("target=%d desired=%d", w.Target(), w.cloud.Desired), args.String())
	}),
}

func infallible(run func(*world, words)) func(*world, words) error {
	return func(w *world, args words) error {
		run(w, args)
		return nil
	}
}

// changing follows a change to the cloud with a reading, unless it is "unread".
func changing(change func(*world, words)) func(*world, words) error {
	return func(w *world, args words) error {
		args, unread := cut(args, "unread")
		if change(w, args); !unread {
			w.read(cloud.Poll)
		}
		return nil
	}
}

func (w *world) start(args words) error {
	*w = world{
		script: w.script, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), retries: true,
		cloud: cloud.Group{ID: "g", Max: 20, Surging: true, Shrinkable: true}, callers: map[string]*caller{},
		nodes: map[string]*cloud.Node{},
	}
	return changing(func(w *world, args words) {
		config := placeholder.Config{Group: "g", Epoch: "e", PartialFillWait: 2 * time.Minute, MaxParked: 10, MaxParkedAge: 7 * 24 * time.Hour}
		existing := func(age time.Duration) func(string) {
			return func(ids string) {
				w.addMachines(age, strings.Split(ids, ","))
				w.cloud.Desired = len(w.cloud.Machines)
			}
		}
		known := w.cloudSettings()
		maps.Copy(known, settings{
			"azure": func(string) { w.retries, w.cloud.Surging = false, false },
			"old":   existing(24 * time.Hour),
			"young": existing(time.Minute),
			"parked": func(ids string) {
				existing(24 * time.Hour)(ids)
				for id := range strings.SplitSeq(ids, ",") {
					m := w.machine(id)
					w.setPower(m, cloud.Deallocated)
					m.Parking.Changed = m.Launched
				}
			},
			"max-parked":           w.setNumber(&config.MaxParked),
			"skew":                 w.setDuration(&w.skew),
			"stale-for":            w.setDuration(&config.StaleFor),
			"listing-lag":          w.setDuration(&config.ListingLag),
			"partial-fill-wait":    w.setDuration(&config.PartialFillWait),
			"registration-timeout": w.setDuration(&config.RegistrationTimeout),
		})
		w.apply(args, known)
		w.Ledger = placeholder.New(config)
	})(w, args)
}

func (w *world) cloudSettings() settings {
	g := &w.cloud
	return settings{
		"desired":       w.setNumber(&g.Desired),
		"max":           w.setNumber(&g.Max),
		"min":           func(n string) { g.Min, g.CloudMin = w.number(n), w.number(n) },
		"omits":         func(ids string) { w.omitted = strings.Split(ids, ",") },
		"unlisted":      w.setNumber(&g.Unlisted),
		"filling":       w.setNumber(&g.Filling),
		"shortfall":     w.setNumber(&g.Shortfall),
		"departed":      func(uid string) { g.Departed = append(g.Departed, cloud.Departure{UID: uid}) },
		"prefix":        func(prefix string) { g.IDPrefix = prefix },
		"keeps-surplus": func(string) { g.Surging = false },
		"protection":    func(string) { g.Protection = cloud.ProtectAroundWrites },
		"held":          setFlag(&g.ScaleInHeld),
		"parks":         setFlag(&g.Parks),
		"cloud-max":     w.setNumber(&g.CloudMax),
		"unreachable":   setFlag(&w.unreachable),
		"launching":     setFlag(&g.Launching),
		"shrinkable":    setFlag(&g.Shrinkable),
		"frozen":        func(reason string) { g.Frozen = reason },
		"failure":       func(code string) { g.Failure = w.failure(code) },
		"failure-ahead": func(d string) { g.Failure.Started = g.Failure.Started.Add(w.duration(d)) },
	}
}

func (w *world) changeCloud(args words) { w.apply(args, w.cloudSettings()) }

func (w *world) changeMachine(args words) {
	m := w.machine(args[0])
	known := w.parkingSettings(m)
	state := func(s cloud.State) func(string) { return func(string) { m.State = s } }
	maps.Copy(known, settings{
		"creating": state(cloud.Creating), "running": state(cloud.Running), "leaving": state(cloud.Leaving),
		"unhealthy": setFlag(&m.Unhealthy), "protected": setFlag(&m.Protected), "extra": setFlag(&m.Extra),
		"undated": func(string) { m.Launched = time.Time{} },
		"uid":     func(uid string) { m.UID = uid },
		"failure": func(code string) { m.Failure = w.failure(code) },
	})
	w.apply(args[1:], known)
}

func (w *world) addMachines(age time.Duration, ids words) {
	for _, id := range ids {
		w.cloud.Machines = append(w.cloud.Machines, cloud.Machine{
			ProviderID: id, UID: id, Launched: w.now.Add(w.skew - age), Parking: cloud.Parking{NodeName: id},
		})
	}
}

func (w *world) drop(ids words) {
	w.cloud.Machines = slices.DeleteFunc(w.cloud.Machines, func(m cloud.Machine) bool { return slices.Contains(ids, m.ProviderID) })
}

// failure takes a second to come about. The code "none" gives none.
func (w *world) failure(code string) *cloud.Failure {
	if code == "none" {
		return nil
	}
	w.serial++
	w.now = w.now.Add(time.Second)
	return &cloud.Failure{ID: strconv.FormatUint(w.serial, 10), Started: w.now.Add(w.skew), Code: code, Class: cloud.OutOfResources}
}

func (w *world) read(purpose cloud.Purpose) {
	w.now = w.now.Add(time.Millisecond)
	group := w.cloud
	group.Machines, group.Now = slices.Clone(group.Machines), w.now.Add(w.skew)
	group.Machines = slices.DeleteFunc(group.Machines, func(m cloud.Machine) bool { return slices.Contains(w.omitted, m.ProviderID) })
	if w.retries {
		staying := slices.DeleteFunc(slices.Clone(group.Machines), func(m cloud.Machine) bool { return m.State == cloud.Leaving })
		group.Filling = max(0, group.Desired-len(staying))
	}
	w.Observe(w.now, group, purpose)
	w.check()
}

func (w *world) check() { w.script.Check(w.Check()) }

func (w *world) lower(words) error {
	w.read(cloud.Shrink)
	plan, safe := w.PlanLowering(w.now)
	if !safe {
		return errors.New("the size is not to be lowered")
	}
	w.cloud.Desired = plan.To
	w.Lowered(w.now, plan, true)
	return nil
}

func (w *world) repair(words) error {
	plan, needed := w.PlanRepair(w.now)
	if !needed {
		return errors.New("no repair is needed")
	}
	w.cloud.Desired = plan.To
	w.Repaired(w.now, plan)
	return nil
}

func (w *world) setFlags(machines []cloud.Machine, on bool) {
	var ids words
	for i, m := range w.cloud.Machines {
		if slices.ContainsFunc(machines, func(named cloud.Machine) bool { return named.ProviderID == m.ProviderID }) {
			w.cloud.Machines[i].Protected, ids = on, append(ids, m.ProviderID)
		}
	}
	fmt.Fprintln(w.script.Stdout(), ids)
}

func (w *world) protect(words) error {
	machines := w.ToProtect(w.now)
	w.setFlags(machines, true)
	w.Protected(w.now, machines, true)
	return nil
}

func (w *world) unprotect(args words) error {
	_, standby := cut(args, "standby")
	w.read(cloud.Shrink)
	if at, wanted := w.UnprotectAt(!standby); !wanted || at.After(w.now) {
		return errors.New("it is not time to clear flags")
	}
	repair, machines := w.PlanUnprotect(w.now)
	if repair.To > repair.From {
		w.cloud.Desired = repair.To
		w.Repaired(w.now, repair)
	}
	if len(machines) == 0 {
		return errors.New("no flag is to be cleared")
	}
	w.Unprotecting(w.now, machines)
	w.setFlags(machines, false)
	return nil
}
