package doctor

import (
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/internal/drive/lookup"
)

type priceJSON struct {
	Hourly float64            `json:"hourly"`
	Source lookup.PriceSource `json:"source"`
	AsOf   time.Time          `json:"asOf"`
}

func newPriceJSON(price lookup.Price) *priceJSON {
	if price.Source == "" {
		return nil
	}
	return &priceJSON{price.Hourly, price.Source, price.AsOf.UTC()}
}

func (p *page) price(price lookup.Price) {
	if price.Source != "" {
		p.line("price", fmt.Sprintf("%.6g an hour (%s, %s old)", price.Hourly, price.Source, time.Since(price.AsOf).Round(time.Second)))
	}
}
