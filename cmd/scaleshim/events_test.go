package main

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/proto/debug"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

func TestAWatchPrintsEachEventOnceAcrossARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := rig.NewAWS()
		cloud.AddGroup(sim.GroupSpec{Name: "a", Max: 5, Launch: sim.Launch{Outcome: sim.StockOut}})
		var (
			conn       *shimtest.Conn
			out, notes strings.Builder
		)
		view := eventsView{watching: true, notes: &notes, fetch: func(ctx context.Context, r *debug.EventsRequest) (*debug.EventsResponse, error) {
			return conn.Events(ctx, r)
		}}
		for range 2 {
			backend, err := cloud.Backend(t.Context(), nil)
			if err != nil {
				t.Fatal(err)
			}
			shim := shimtest.Start(t, backend, server.Options{ReadOnly: true})
			conn = shim.Dial()
			for range 2 {
				time.Sleep(5 * time.Second)
				cloud.SetDesired("a", 1)
				cloud.SetDesired("a", 0)
				for range 60 {
					text, err := view.render(t.Context())
					if err != nil {
						t.Fatal(err)
					}
					out.WriteString(text)
					time.Sleep(watchEvery)
				}
			}
			shim.Kill()
		}
		if strings.Count(out.String(), "a launch failed") != 4 || strings.Count(out.String(), "GROUP") != 1 || notes.String() != "scaleshim has restarted.\n" {
			t.Errorf("want one heading and four failures in:\n%s%s", &out, &notes)
		}
	})
}
