package group_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/internal/core/news"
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
		w.callers[name] = &caller{w: w, Caller: placeholder.Caller{ID: w.serial}}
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
		w.want("resolves", strconv.FormatBool(c.resolve(args[0])), args[1])
	case "bounds":
		b := w.Bounds(w.now, c.Caller)
		w.want("bounds", fmt.Sprint(b.Min, b.Max), args.String())
	case "disconnects":
		w.Forget(c.ID)
	case "finds-foreign":
		w.Bounds(w.now, c.Caller)
		foreign := slices.ContainsFunc(w.Findings(nil), func(f cloud.Finding) bool { return strings.Contains(f.Problem, "another cluster") })
		w.want("foreign", strconv.FormatBool(foreign), args[0])
	case "increases":
		defer w.poll()
		return c.ask(args[1:], group.Request{Delta: w.number(args[0])})
	case "decreases":
		return c.ask(nil, group.Request{Delta: -w.number(args[0])})
	case "releases", "deletes":
		var request group.Request
		var manner words
		for _, arg := range args {
			switch {
			case arg == "slowly" || arg == "refused":
				manner = words{arg}
			case verb == "releases":
				request.Nodes = append(request.Nodes, node("invented:"+slotPrefix+strings.TrimPrefix(arg, "p")))
			default:
				request.Nodes = append(request.Nodes, node(arg))
			}
		}
		return c.ask(manner, request)
	default:
		w.script.Fatalf("a caller cannot %q", verb)
	}
	return nil
}

func (c *caller) loop() {
	c.Loop++
	c.Previous, c.Refreshed = c.Refreshed, c.w.now
	for _, id := range c.nodes {
		c.resolve(id)
	}
}

func (c *caller) resolve(id string) bool {
	found, next := c.w.Resolve(c.w.now, c.Caller, node(id))
	if next != nil {
		c.w.step(next)
	}
	return found
}

func (c *caller) run(d time.Duration) {
	for ; d > 0; d -= scanInterval {
		c.w.now = c.w.now.Add(min(d, scanInterval))
		c.w.poll()
		c.loop()
	}
}

// ask waits for the answer, and prints what was written and released meanwhile.
func (c *caller) ask(manner words, request group.Request) error {
	w := c.w
	unasked := w.wrote
	w.wrote, w.events, w.answers, w.manner = nil, nil, nil, manner.String()
	w.serial++
	request.ID, request.Caller = w.serial, c.Caller
	for w.step(request); len(w.answers) == 0; {
		w.sleep()
	}
	for _, event := range w.events {
		if event.Kind == news.Released {
			w.wrote = append(w.wrote, "released", strconv.Itoa(event.Count))
		}
	}
	fmt.Fprintln(w.script.Stdout(), w.wrote)
	w.wrote, w.manner = unasked, ""
	return w.answers[0].Err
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

func node(text string) placeholder.Node {
	if id, invented := strings.CutPrefix(text, "invented:"); invented {
		return placeholder.Node{ProviderID: id, Kind: placeholder.Invented}
	}
	id, name, _ := strings.Cut(text, "@")
	return placeholder.Node{ProviderID: id, Name: name}
}
