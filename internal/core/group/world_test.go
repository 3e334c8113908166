package group_test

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
	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/parking"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/placeholder"
)

// world is a group, the cloud behind it and a clock.
type world struct {
	*group.Group
	traits cloud.Traits
	script *testscript.TestScript
	now    time.Time
	skew   time.Duration
	cloud  cloud.Group
	// leading and lowers allow the work that needs an autoscaler, and manner is how writes end.
	leading, lowers bool
	manner          string
	// wrote, events and answers have piled up since a command last took them.
	wrote   words
	events  []news.Event
	answers []group.Answer
	wake    time.Time
	// omitted are the machines that readings leave out.
	omitted words
	serial  uint64
	callers map[string]*caller
	// nodes are the cluster's, by name, for a group that parks.
	nodes       map[string]*cloud.Node
	unreachable bool
	// deselected says that every reading shows the group not to be ours.
	deselected bool
}

var worldCommands = map[string]func(*world, words) error{
	"group":   (*world).start,
	"cloud":   changing((*world).changeCloud),
	"machine": changing((*world).changeMachine),
	"launch":  changing(func(w *world, ids words) { w.addMachines(0, ids) }),
	"drop":    changing((*world).drop),
	"fail":    changing(func(w *world, args words) { w.cloud.Failure = w.failure(args[0]) }),
	"after":   changing(func(w *world, args words) { w.now = w.now.Add(w.duration(args[0])) }),
	"lower":   (*world).lower,
	"node":    infallible((*world).setNode),
	"tend":    infallible((*world).tend),
	"counts":  infallible((*world).wantCounts),
	"sizes": infallible(func(w *world, args words) {
		w.want("sizes", fmt.Sprintf("target=%d desired=%d", w.Target(w.now, placeholder.Caller{}), w.cloud.Desired), args.String())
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
			w.poll()
		}
		return nil
	}
}

func (w *world) start(args words) error {
	*w = world{
		script: w.script, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), traits: cloud.Traits{PollEvery: 5 * time.Second, ListEvery: time.Minute},
		cloud: cloud.Group{ID: "g", Max: 20, Surging: true, Shrinkable: true}, callers: map[string]*caller{},
		nodes: map[string]*cloud.Node{},
	}
	return changing(func(w *world, args words) {
		config := placeholder.Config{Group: "g", Epoch: "e", PartialFillWait: 2 * time.Minute}
		limits := parking.Limits{Max: 10, MaxAge: 7 * 24 * time.Hour}
		existing := func(age time.Duration) func(string) {
			return func(ids string) {
				w.addMachines(age, strings.Split(ids, ","))
				w.cloud.Desired = len(w.cloud.Machines)
			}
		}
		known := w.cloudSettings()
		maps.Copy(known, settings{
			"azure": func(string) { w.traits.TriesOnce, w.traits.ListingLag, w.cloud.Surging = true, 4*time.Minute, false },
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
			"max-parked":           w.setNumber(&limits.Max),
			"skew":                 w.setDuration(&w.skew),
			"stale-for":            w.setDuration(&w.traits.StaleFor),
			"partial-fill-wait":    w.setDuration(&config.PartialFillWait),
			"registration-timeout": w.setDuration(&config.RegistrationTimeout),
		})
		w.apply(args, known)
		config.StaleFor = w.traits.StaleFor
		w.Group = group.New(group.Config{View: config, Traits: w.traits, Parking: &limits})
	})(w, args)
}

func (w *world) cloudSettings() settings {
	g := &w.cloud
	return settings{
		"desired":     w.setNumber(&g.Desired),
		"max":         w.setNumber(&g.Max),
		"min":         func(n string) { g.Min, g.CloudMin = w.number(n), w.number(n) },
		"omits":       func(ids string) { w.omitted = strings.Split(ids, ",") },
		"gave-up":     setFlag(&g.GaveUp),
		"filling":     w.setNumber(&g.Filling),
		"parks":       setFlag(&g.Parks),
		"cloud-max":   w.setNumber(&g.CloudMax),
		"unreachable": setFlag(&w.unreachable),
		"launching":   setFlag(&g.Launching),
		"frozen":      func(reason string) { g.Frozen = reason },
		"pause": func(value string) {
			if g.Pause = (cloud.Pause{}); value != "none" {
				g.ReadPause(cloud.PauseTag, value)
			}
		},
		"failure":         func(code string) { g.Failure = w.failure(code) },
		"failure-ahead":   func(d string) { g.Failure.Started = g.Failure.Started.Add(w.duration(d)) },
		"deselected":      setFlag(&w.deselected),
		"launches-unread": setFlag(&g.LaunchesUnread),
	}
}

func (w *world) changeCloud(args words) { w.apply(args, w.cloudSettings()) }

func (w *world) changeMachine(args words) {
	m := w.machine(args[0])
	known := w.parkingSettings(m)
	state := func(s cloud.State) func(string) { return func(string) { m.State = s } }
	maps.Copy(known, settings{
		"creating": state(cloud.Creating), "running": state(cloud.Running), "leaving": state(cloud.Leaving),
		"undated": func(string) { m.Launched = time.Time{} },
		"uid":     func(uid string) { m.UID = uid },
		"failure": func(code string) { m.Failure = w.failure(code) },
	})
	w.apply(args[1:], known)
}

func (w *world) addMachines(age time.Duration, ids words) {
	for _, id := range ids {
		w.cloud.Machines = append(w.cloud.Machines, cloud.Machine{
			ProviderID: id, UID: id, Launched: w.now.Add(w.skew - age), NodeName: id,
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

func (w *world) poll() {
	w.now = w.now.Add(time.Millisecond)
	w.step(group.Reading{Reading: cloud.Reading{Group: w.reading(), Err: w.readErr()}, Began: w.now})
}

// step carries out every call that follows an event. A refusal that is to come late waits for the answer.
func (w *world) step(event group.Event) {
	w.now = w.now.Add(time.Microsecond)
	effects := w.Step(group.Env{Now: w.now, Leading: w.leading}, event)
	w.events, w.answers, w.wake = append(w.events, effects.Events...), append(w.answers, effects.Answers...), effects.Wake
	w.check()
	for _, call := range effects.Calls {
		for w.manner == "refused-late" && call.Kind == supply.Resize && len(w.answers) == 0 {
			w.sleep()
		}
		w.step(group.Finished{Call: call, Result: w.answer(call)})
	}
}

func (w *world) sleep() {
	w.now = w.wake
	w.step(nil)
}

func (w *world) check() { w.script.Check(w.Check()) }

// lead polls for a while, with an autoscaler in charge.
func (w *world) lead(d time.Duration) {
	w.leading = true
	for end := w.now.Add(d); w.now.Before(end); w.poll() {
		w.now = w.now.Add(w.traits.PollEvery)
	}
	w.leading = false
}

func (w *world) lower(words) error {
	before := w.cloud.Desired
	w.lowers = true
	w.lead(6 * time.Minute)
	if w.lowers = false; w.cloud.Desired == before {
		return errors.New("the size is not lowered")
	}
	return nil
}

// tend lets parking do its work, and checks what has been written unasked.
func (w *world) tend(want words) {
	w.lead(2 * w.traits.PollEvery)
	w.want("writes", w.wrote.String(), want.String())
	w.wrote = nil
}

func (w *world) wantCounts(args words) {
	s := w.Status(w.now, placeholder.Caller{})
	w.want("counts", fmt.Sprintf("parked=%d starting=%d written-off=%d", s.Parked, s.Starting, s.WrittenOff), args.String())
}
