package placeholder_test

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

const (
	scanInterval = 10 * time.Second
	slotPrefix   = "scaleshim://g/e-"
)

// caller is one connection.
type caller struct {
	placeholder.Caller
	w *world
	// nodes are the real Nodes that it asks about in every loop.
	nodes []string
}

// caller connects on first use.
func (w *world) caller(name string) *caller {
	if w.callers[name] == nil {
		w.serial++
		w.callers[name] = &caller{w: w, Caller: placeholder.Caller{ID: w.serial, ProvisionTime: 15 * time.Minute}}
	}
	return w.callers[name]
}

func (c *caller) do(args words) error {
	w, verb, args := c.w, args[0], args[1:]
	switch verb {
	case "starts", "sees":
		c.nodes = append(c.nodes, args...)
		c.loop()
	case "loses-nodes":
		c.nodes = nil
	case "runs":
		c.run(w.duration(args[0]))
	case "lists":
		w.want("listing", c.list(), args.String())
	case "maps":
		w.want("resolves", strconv.FormatBool(w.Resolve(w.now, c.Caller, node(args[0]))), args[1])
	case "disconnects":
		w.Forget(c.ID)
	case "finds-foreign":
		w.want("foreign", strconv.FormatBool(w.Foreign(c.Caller)), args[0])
	case "increases":
		_, refusedLate := cut(args, "refused-late")
		return c.increase(w.number(args[0]), refusedLate)
	case "decreases":
		n, err := w.Decrease(c.Caller, w.number(args[0]))
		fmt.Fprintln(w.script.Stdout(), "released", n)
		return err
	case "releases":
		var ids []string
		for _, slot := range args {
			ids = append(ids, slotPrefix+strings.TrimPrefix(slot, "p"))
		}
		fmt.Fprintln(w.script.Stdout(), "released", w.Release(w.now, c.Caller, ids))
	case "deletes":
		return c.delete(args)
	default:
		w.script.Fatalf("a caller cannot %q", verb)
	}
	return nil
}

func (c *caller) loop() {
	c.Loop++
	c.Previous, c.Refreshed = c.Refreshed, c.w.now
	for _, id := range c.nodes {
		c.w.Resolve(c.w.now, c.Caller, node(id))
		c.w.check()
	}
}

func (c *caller) run(d time.Duration) {
	for ; d > 0; d -= scanInterval {
		c.w.now = c.w.now.Add(min(d, scanInterval))
		c.w.read(cloud.Poll)
		c.loop()
	}
}

func (c *caller) increase(delta int, refusedLate bool) error {
	w := c.w
	w.read(cloud.Grow)
	w.lookAt(w.NodesToStart(w.now, delta))
	plan, err := w.PlanIncrease(w.now, c.Caller, delta)
	if err == nil {
		err = w.CheckGrowth(plan)
	}
	if err == nil {
		var started words
		for _, m := range plan.Start {
			w.setPower(w.machine(m.ProviderID), cloud.Starting)
			started = append(started, m.ProviderID)
		}
		fmt.Fprintln(w.script.Stdout(), started)
		w.cloud.Desired = plan.To
		w.Increased(w.now, plan)
		if w.check(); refusedLate {
			w.cloud.Desired = plan.From
			w.Answered(w.now, plan, w.failure("Quota"))
			w.check()
		}
		w.read(cloud.Poll)
	}
	return err
}

func (c *caller) list() string {
	var listed words
	for _, instance := range c.w.Instances(c.w.now, c.Caller) {
		text, isSlot := strings.CutPrefix(instance.ID, slotPrefix)
		if isSlot {
			text = "p" + text
		}
		switch {
		case (isSlot || instance.Failure != nil) && instance.State != placeholder.Creating:
			c.w.script.Fatalf("%s is in state %d, in which the autoscaler would not wait for it or see its error", text, instance.State)
		case instance.Failure != nil:
			text += "!" + instance.Failure.Code
		case instance.State == placeholder.Deleting:
			text += ":deleting"
		case instance.State == placeholder.Creating && !isSlot:
			text += ":creating"
		}
		listed = append(listed, text)
	}
	return listed.String()
}

func (c *caller) delete(args words) error {
	w := c.w
	args, slowly := cut(args, "slowly")
	args, refused := cut(args, "refused")
	args, unanswered := cut(args, "unanswered")
	args, overGrowth := cut(args, "over-growth")
	var nodes []placeholder.Node
	for _, arg := range args {
		nodes = append(nodes, node(arg))
	}
	if w.read(cloud.Check); overGrowth {
		w.cloud.Desired++
	}
	w.lookAt(w.NodesToPark(nodes))
	batch := w.PlanRemovals()
	var how words
	_, err := batch.Add(w.now, c.Caller, nodes)
	for i := range batch.Removals {
		switch {
		case refused:
			batch.Refused(i)
		case unanswered:
			batch.Doubt(w.now, 1)
		case slowly:
			batch.Removed(w.now, i, false)
		default:
			how = append(how, w.remove(batch, i))
		}
		w.check()
	}
	batch.Left(w.now, w.cloud.Desired)
	fmt.Fprintln(w.script.Stdout(), how)
	return err
}

func node(text string) placeholder.Node {
	if id, invented := strings.CutPrefix(text, "invented:"); invented {
		return placeholder.Node{ProviderID: id, Kind: placeholder.Invented}
	}
	id, name, _ := strings.Cut(text, "@")
	return placeholder.Node{ProviderID: id, Name: name}
}
