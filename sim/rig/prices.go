package rig

import (
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

// Prices are the controls for prices that both clouds have.
type Prices interface {
	// LookUpPrices passes --prices to later backends and endpoints.
	LookUpPrices()
	// SetTag tags a group.
	SetTag(group, name, value string)
	// SetListPrice makes a group's machines the nth of three small types, of which the
	// first two have the same CPUs, and lists that type at a price.
	SetListPrice(group string, nth int, hourly float64)
}

// LookUpPrices implements Prices.
func (r *AWS) LookUpPrices() { r.prices = true }

// SetTag implements Prices.
func (r *AWS) SetTag(group, name, value string) {
	r.Configure(group, func(s *awssim.Settings) { s.Tags[name] = value })
}

// SetListPrice implements Prices.
func (r *AWS) SetListPrice(group string, nth int, hourly float64) {
	name := []string{"c5.xlarge", "m5.xlarge", "m5.large"}[nth]
	r.AddTemplateVersion(name, awssim.Machine{InstanceType: name, Image: awssim.LinuxImage})
	r.Configure(group, func(s *awssim.Settings) { s.Template.Name = name })
	r.SetPrice(awssim.Price{InstanceType: name}, hourly)
}

// LookUpPrices implements Prices.
func (r *Azure) LookUpPrices() { r.prices = true }

// SetTag implements Prices.
func (r *Azure) SetTag(group, name, value string) {
	r.Configure(group, func(m *armsim.Model) { m.Tags[name] = value })
}

// SetListPrice implements Prices.
func (r *Azure) SetListPrice(group string, nth int, hourly float64) {
	name := []string{"Standard_F4s_v2", "Standard_D4s_v5", "Standard_D2s_v5"}[nth]
	r.Configure(group, func(m *armsim.Model) { m.Size = name })
	r.SetPrice(armsim.Price{Size: name}, hourly)
}
