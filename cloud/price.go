package cloud

import (
	"context"
	"time"
)

// Pricer is a Backend that can look up list prices.
type Pricer interface {
	// LooksUpPrices says whether the user has allowed it. If not, Price must not be called.
	LooksUpPrices() bool
	// Price returns what the dearest machine that the group may launch costs. It may
	// take minutes, and is safe to repeat. With an error, the result has at most its Key.
	Price(ctx context.Context, group Group) (Price, error)
}

// Price is what one machine costs for an hour, in the currency of the cloud's list.
type Price struct {
	// Key names what was priced. An older price with another Key no longer applies.
	Key string
	// OnDemand and Spot are zero for a kind of machine that the group never launches.
	OnDemand, Spot float64
	Mix            Mix
	// AsOf is when the oldest of the figures was read, on our clock.
	AsOf time.Time
	// Findings say where the price may be too low.
	Findings []Finding
}

// Mix is how a group divides its machines. The zero value is on demand only.
type Mix struct {
	// The first OnDemandBase machines are on demand, and SpotPercent of the rest are spot.
	OnDemandBase, SpotPercent int
}

// HasOnDemand reports whether any machine may be on demand.
func (m Mix) HasOnDemand() bool { return m.OnDemandBase > 0 || m.SpotPercent < 100 }

// HasSpot reports whether any machine may be spot.
func (m Mix) HasSpot() bool { return m.SpotPercent > 0 }

// Next is the expected price of one more machine in a group of the given size.
func (p Price) Next(size int) float64 {
	if size < p.Mix.OnDemandBase {
		return p.OnDemand
	}
	share := float64(p.Mix.SpotPercent) / 100
	return share*p.Spot + (1-share)*p.OnDemand
}
