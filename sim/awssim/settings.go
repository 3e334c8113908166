package awssim

import (
	"time"

	"github.com/scaleshim/scaleshim/sim"
)

// Settings are what only AWS knows about a group.
type Settings struct {
	Min, Max int
	Zones    []string
	ZoneIDs  []string
	Tags     map[string]string

	// LaunchConfiguration, if set, is used instead of Template.
	LaunchConfiguration string
	Template            TemplateRef
	// Overrides, if not nil, put Template under a mixed instances policy.
	Overrides    []Override
	Distribution Distribution
	// CapacityType is the group's DesiredCapacityType.
	CapacityType string

	// Suspended are process names. Launch and Terminate are obeyed.
	Suspended []string
	Status    string
	Operator  string

	// PendingFor holds new instances in Pending:Wait, as a launch hook does.
	PendingFor time.Duration
	// TerminatingFor is how long an ended instance stays listed.
	TerminatingFor time.Duration
	// ScaleInAfter is how long a surplus lasts before a victim is chosen.
	ScaleInAfter time.Duration
	// EndsAnyThatFits lets an overshoot cost any instance that fits into it. AWS does not say whether
	// it does that. Otherwise an overshoot of less than the largest instance stays.
	EndsAnyThatFits bool
	// RetryEvery is the pause after a failed launch.
	RetryEvery time.Duration
	// SoldOutZones limits the outcome StockOut to some zones. Attempts take the
	// zones in turn.
	SoldOutZones []string
	// ProtectsNew gives new instances the flag against scale-in.
	ProtectsNew bool
	// ReusesInstances launches ended instances again, as a warm pool does.
	ReusesInstances bool
}

// TemplateRef names a launch template in the way a group does.
type TemplateRef struct {
	Name, ID, Version string
}

// Override is one entry of a mixed instances policy.
type Override struct {
	InstanceType string
	Requirements *Requirements
	// Weight goes with the instances alone if there are Requirements, as under a CapacityType.
	Weight   int
	Template TemplateRef
	Image    string
}

// Requirements choose instance types by attribute.
type Requirements struct {
	MinCPUs, MinMemoryMiB int
	// MinGPUs asks for that many NVIDIA GPUs.
	MinGPUs int
	// Allowed are patterns such as "m5.*".
	Allowed []string
	// These are the price protection, in percent. Zero leaves one unset.
	OnDemandOverLowest, SpotOverLowest, SpotOfOnDemand int
}

func defaultSettings(region string, spec sim.GroupSpec) Settings {
	tags := map[string]string{DiscoveryTag: "true"}
	if spec.Undiscovered {
		delete(tags, DiscoveryTag)
	}
	for key, value := range spec.Labels {
		tags[TemplatePrefix+"label/"+key] = value
	}
	for key, value := range spec.Options {
		tags[TemplatePrefix+"autoscaling-options/"+key] = value
	}
	return Settings{
		Min:            spec.Min,
		Max:            spec.Max,
		Zones:          []string{region + "a"},
		Tags:           tags,
		Template:       TemplateRef{Name: DefaultTemplate, Version: "$Default"},
		TerminatingFor: 20 * time.Second,
		// The shortest delay that has been recorded.
		ScaleInAfter: 7 * time.Second,
		RetryEvery:   time.Minute,
	}
}

// writeProtection takes the spelling of the API's first letters.
func (q *Requirements) writeProtection(d *document, spell func(string) string) {
	for _, field := range []struct {
		name    string
		percent int
	}{
		{"OnDemandMaxPricePercentageOverLowestPrice", q.OnDemandOverLowest},
		{"SpotMaxPricePercentageOverLowestPrice", q.SpotOverLowest},
		{"MaxSpotPriceAsPercentageOfOptimalOnDemandPrice", q.SpotOfOnDemand},
	} {
		if field.percent > 0 {
			d.number(spell(field.name[:1])+field.name[1:], field.percent)
		}
	}
}
