package doctor

import (
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/internal/fleet"
)

type priceJSON struct {
	Hourly float64           `json:"hourly"`
	Source fleet.PriceSource `json:"source"`
	AsOf   time.Time         `json:"asOf"`
}

func newPriceJSON(price fleet.Price) *priceJSON {
	if price.Source == "" {
		return nil
	}
	return &priceJSON{price.Hourly, price.Source, price.AsOf.UTC()}
}

func (p *page) price(price fleet.Price) {
	if price.Source != "" {
		p.line("price", fmt.Sprintf("%.6g an hour (%s, %s old)", price.Hourly, price.Source, time.Since(price.AsOf).Round(time.Second)))
	}
}
