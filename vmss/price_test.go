package vmss_test

import (
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

const smallSize, largeSize = "Standard_D2s_v5", "Standard_D4s_v5"

func (w *world) startPriced(edit func(*armsim.Model)) {
	for price, hourly := range map[armsim.Price]float64{
		{Size: smallSize}: 0.10, {Size: smallSize, Spot: true}: 0.02, {Size: largeSize}: 0.20, {Size: "Standard_F4s_v2"}: 0,
		{Size: smallSize, Windows: true}: 0.19, {Size: smallSize, Windows: true, Spot: true}: 0.05,
	} {
		w.SetPrice(price, hourly)
	}
	w.AddGroup(poolOf(0, sim.Launch{}))
	w.Configure(pool, edit)
	w.options.Prices = true
	w.listed = w.start()[0].Group
}

func (w *world) price() (float64, error) {
	price, err := w.backend.(cloud.Pricer).Price(w.t.Context(), w.listed)
	return math.Round(price.Next(0)*1e6) / 1e6, err
}

func TestPrices(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*armsim.Model)
		// want is zero if there is no price.
		want float64
	}{
		"regular":          {func(*armsim.Model) {}, 0.10},
		"in another case":  {func(m *armsim.Model) { m.Size = "STANDARD_d2S_V5" }, 0.10},
		"spot":             {func(m *armsim.Model) { m.SpotPolicy = "Delete" }, 0.02},
		"Windows":          {func(m *armsim.Model) { m.Windows = true }, 0.19},
		"Windows spot":     {func(m *armsim.Model) { m.Windows, m.SpotPolicy = true, "Delete" }, 0.05},
		"Hybrid Benefit":   {func(m *armsim.Model) { m.Windows, m.License = true, "Windows_Server" }, 0.10},
		"half spot":        {func(m *armsim.Model) { m.SpotPolicy, m.RegularPercent = "Delete", 50 }, 0.06},
		"an instance mix":  {func(m *armsim.Model) { m.Size, m.Mix = "Mix", []string{largeSize, smallSize} }, 0.20},
		"a mix with a gap": {func(m *armsim.Model) { m.Size, m.Mix = "Mix", []string{smallSize, "Standard_E2s_v5"} }, 0},
		"no spot row":      {func(m *armsim.Model) { m.Size, m.SpotPolicy = largeSize, "Delete" }, 0},
		"a zero price":     {func(m *armsim.Model) { m.Size = "Standard_F4s_v2" }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
				w.startPriced(c.edit)
				got, err := w.price()
				if equal(t, "price", got, c.want); c.want == 0 {
					wantError(t, err, cloud.ErrNotFound)
				}
				equal(t, "requests with a token", w.TokensSentForPrices(), 0)
			})
		})
	}
}

func TestPriceLookupsObeyRetryAfter(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.startPriced(func(*armsim.Model) {})
		w.Throttle(time.Minute, "ListRetailPrices")
		for range 3 {
			_, err := w.price()
			wantError(t, err, cloud.ErrThrottled)
		}
		equal(t, "calls", w.Calls()["ListRetailPrices"], 1)
		time.Sleep(time.Minute)
		w.SetFaults(sim.Faults{Throttles: 1})
		got, _ := w.price()
		equal(t, "price after a short throttling", got, 0.10)
	})
}

func TestLinksInAPriceListingLeadNowhereElse(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.startPriced(func(*armsim.Model) {})
		w.meddle(armsim.PricesPath, func(out http.ResponseWriter, r *http.Request) {
			equal(t, "host", r.URL.Host, "login.invalid")
			w.rewrite("login.invalid", "other.invalid")(out, r)
		})
		got, _ := w.price()
		equal(t, "price", got, 0.10)

		time.Sleep(time.Hour)
		w.SetFaults(sim.Faults{RepeatTokens: true})
		_, err := w.price()
		wantError(t, err, nil, "does not end")
	})
}
