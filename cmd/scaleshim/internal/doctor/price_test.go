package doctor

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func TestPricesShowWithTheirSources(t *testing.T) {
	for _, name := range rig.Clouds {
		synctest.Test(t, func(t *testing.T) {
			cloud, err := rig.New(name)
			if err != nil {
				t.Fatal(err)
			}
			for _, group := range []string{"listed", "tagged", "unpriced"} {
				cloud.AddGroup(sim.GroupSpec{Name: group, Max: 5})
			}
			cloud.LookUpPrices()
			cloud.SetListPrice("listed", 0, 0.17)
			cloud.SetTag("tagged", "scaleshim-hourly-price", "0.05")
			report := examine(t, cloud, time.Minute)
			document, err := report.JSON()
			if err != nil {
				t.Fatal(err)
			}
			got := report.String() + document
			for _, want := range []string{"0.17 an hour (on-demand, ", "0.05 an hour (tag, ", "the price is an estimate", `"source": "estimate"`} {
				if !strings.Contains(got, want) {
					t.Errorf("%q is not in:\n%s", want, got)
				}
			}
		})
	}
}
