package price

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/scaleshim/scaleshim/cloud"
)

func read(namesAndValues ...string) Tagged {
	var tags []cloud.Tag
	for i := 0; i < len(namesAndValues); i += 2 {
		if tag, ok := DecodeTag(namesAndValues[i], namesAndValues[i+1]); ok {
			tags = append(tags, tag)
		}
	}
	return ReadTags(tags)
}

func TestTagValues(t *testing.T) {
	for value, want := range map[string]float64{"0.096": 0.096, " .5 ": 0.5, "2.": 2, "$0.25": 0.25, "0.25 USD/hour": 0.25, "1e-2": 0.01, "0": 0} {
		if got := read(TagName, value); !got.Valid || got.Hourly != want || got.Findings != nil {
			t.Errorf("%q gave %+v, want %v", value, got, want)
		}
	}
	for _, value := range []string{"", "cheap", "-1", "0,096", "NaN", "Inf", "0x1p-2", "1_0", "1e99", "70/month", "€1", "100m"} {
		if got := read(TagName, value); !got.Present || got.Valid || len(got.Findings) != 1 {
			t.Errorf("%q gave %+v, want only a finding", value, got)
		}
	}
}

func TestTagNames(t *testing.T) {
	for _, name := range []string{"Scaleshim-Hourly-Price", "scaleshim_hourly_price", " scaleshim/hourly-price "} {
		if got := read(name, "1"); !got.Valid {
			t.Errorf("%q gave %+v", name, got)
		}
	}
	if got := read("scaleshim-monthly-price", "1"); got.Valid || len(got.Findings) != 1 {
		t.Errorf("a near miss gave %+v", got)
	}
	if got := read("hourly-price", "1"); got.Present {
		t.Errorf("someone else's tag gave %+v", got)
	}
	if got := read(TagName, "2", "scaleshim_hourly_price", "1"); got.Hourly != 2 || len(got.Findings) != 1 {
		t.Errorf("two tags gave %+v", got)
	}
}

// The score is the price expander's for one pod that fits both machines. Lower wins.
func TestAnEstimateScoresBehindAKnownPrice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		machine := func() Resources {
			cpus := float64(rapid.IntRange(1, 192).Draw(t, "cpus"))
			return Resources{CPUs: cpus, GiB: cpus * rapid.Float64Range(0.25, 32).Draw(t, "GiB for each CPU")}
		}
		known, unknown, hourly := machine(), machine(), rapid.Float64Range(0, 100).Draw(t, "price")
		preferred := float64(rapid.IntRange(1, 32).Draw(t, "preferred CPUs"))
		score := func(m Resources, hourly float64) float64 {
			return math.Max(m.CPUs/preferred, preferred/m.CPUs) * (hourly + Resources{CPUs: 0.5, GiB: 0.5}.Hourly())
		}
		var e Estimator
		e.AddKnown(known, hourly)
		e.AddUnknown(unknown)
		if estimate := e.Estimate(unknown); estimate <= hourly || score(unknown, estimate) <= score(known, hourly) {
			t.Errorf("the estimate %v ranks ahead", estimate)
		}
	})
}
