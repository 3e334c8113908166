package asg_test

import (
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

const zoneA, zoneB, zoneC = awssim.Region + "a", awssim.Region + "b", awssim.Region + "c"

func (w *world) addPricedPool(machine awssim.Machine, edit func(*awssim.Settings)) {
	for price, hourly := range map[awssim.Price]float64{
		{InstanceType: "m5.large"}:                                 0.10,
		{InstanceType: "m5.large", Windows: true}:                  0.19,
		{InstanceType: "m5.large", LocalZone: "us-east-1-bos-1"}:   0.12,
		{InstanceType: "m5.xlarge"}:                                0.20,
		{InstanceType: "mac2.metal"}:                               0.65,
		{InstanceType: "r5.2xlarge"}:                               0,
		{InstanceType: "m5.large", SpotZone: zoneA}:                0.03,
		{InstanceType: "m5.large", SpotZone: zoneB}:                0.04,
		{InstanceType: "m5.large", SpotZone: zoneA, Windows: true}: 0.11,
		{InstanceType: "m5.xlarge", SpotZone: zoneA}:               0.08,
	} {
		w.SetPrice(price, hourly)
	}
	w.AddTemplateVersion("priced", machine)
	w.AddLaunchConfiguration("priced", machine)
	w.AddGroupWith(sim.GroupSpec{Name: pool, Max: 10}, func(s *awssim.Settings) {
		if s.Template.Name = "priced"; edit != nil {
			edit(s)
		}
	})
	w.LookUpPrices()
	w.restart(func(*asg.Options) {})
}

func (w *world) price() (cloud.Price, error) {
	return w.backend.(cloud.Pricer).Price(w.t.Context(), w.list()[pool].Group)
}

func mixOf(spotPercent int, types ...string) func(*awssim.Settings) {
	return func(s *awssim.Settings) {
		s.Distribution.SpotPercent = spotPercent
		for _, name := range types {
			s.Overrides = append(s.Overrides, awssim.Override{InstanceType: name})
		}
	}
}

func TestPrices(t *testing.T) {
	linux := awssim.Machine{InstanceType: "m5.large", Image: awssim.LinuxImage}
	windows := awssim.Machine{InstanceType: "m5.large", Image: awssim.WindowsImage}
	spot, windowsSpot := linux, windows
	spot.Spot, windowsSpot.Spot = true, true
	in := func(zones ...string) func(*awssim.Settings) { return func(s *awssim.Settings) { s.Zones = zones } }
	for name, c := range map[string]struct {
		machine awssim.Machine
		edit    func(*awssim.Settings)
		want    float64
		// text is in the error if want is zero, and otherwise in a finding.
		text string
	}{
		"on demand":                  {linux, nil, 0.10, ""},
		"Windows":                    {windows, nil, 0.19, ""},
		"bare metal":                 {linux, mixOf(0, "mac2.metal"), 0.65, ""},
		"a Local Zone":               {linux, in("us-east-1-bos-1a"), 0.12, ""},
		"spot":                       {spot, nil, 0.03, ""},
		"spot in two zones":          {spot, in(zoneA, zoneB, zoneC), 0.04, ""},
		"Windows spot":               {windowsSpot, nil, 0.11, ""},
		"a spot configuration":       {spot, func(s *awssim.Settings) { s.LaunchConfiguration = "priced" }, 0.03, ""},
		"the dearest override":       {linux, mixOf(0, "m5.xlarge", "m5.large"), 0.20, ""},
		"a spot policy":              {linux, mixOf(100, "m5.large", "m5.xlarge"), 0.08, ""},
		"three quarters spot":        {linux, mixOf(75, "m5.large", "m5.xlarge"), 0.11, ""},
		"a type that does not exist": {linux, mixOf(0, "m5.large", "m5.huge"), 0.10, ""},
		"a type not sold as spot":    {linux, mixOf(100, "m5.large", "c5.xlarge"), 0.03, "c5.xlarge"},
		"an on-demand base": {linux, func(s *awssim.Settings) {
			mixOf(100, "m5.large")(s)
			s.Distribution.OnDemandBase = 1
		}, 0.10, ""},
		"requirements": {awssim.Machine{Image: awssim.LinuxImage, Requirements: &awssim.Requirements{MinCPUs: 2, Allowed: []string{"m5.*", "c5.*"}}}, nil, 0.10, "c5.xlarge"},
		"Windows by its tag": {awssim.Machine{InstanceType: "m5.large", Image: "ami-gone"}, func(s *awssim.Settings) {
			s.Tags[awssim.TemplatePrefix+"label/kubernetes.io/os"] = "windows"
		}, 0.19, ""},
		"a missing row":       {linux, mixOf(0, "m5.large", "c5.xlarge"), 0, "the on-demand price of c5.xlarge"},
		"a zero price":        {linux, mixOf(0, "r5.2xlarge"), 0, "not found"},
		"no spot in the zone": {spot, in(zoneC), 0, "the spot price of m5.large in " + zoneC},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.addPricedPool(c.machine, c.edit)
				got, err := w.price()
				switch {
				case c.want == 0:
					wantError(t, err, c.text)
				case err != nil || math.Abs(got.Next(0)-c.want) > 1e-9:
					t.Errorf("got %+v (%v), want %v", got, err, c.want)
				case c.text != "":
					wantFinding(t, got.Findings, cloud.Info, c.text)
				}
			})
		})
	}
}

func TestPriceProtectionLimitsTheTypesThatRequirementsChoose(t *testing.T) {
	type needs = awssim.Requirements
	onDemand := map[string]float64{"r3.large": 0.05, "g6f.large": 0.06, "m5.large": 0.10, "c5.xlarge": 0.12, "m5.xlarge": 0.20, "inf2.24xlarge": 54.6}
	spot := map[string]float64{"m5.large": 0.03, "c5.xlarge": 0.05, "m5.xlarge": 0.08, "inf2.24xlarge": 20}
	for name, c := range map[string]struct {
		needs       needs
		spotPercent int
		want        float64
	}{
		"20% over the cheapest current C, M or R": {needs: needs{}, want: 0.12},
		"the group's own threshold":               {needs: needs{OnDemandOverLowest: 100}, want: 0.20},
		"turned off":                              {needs: needs{OnDemandOverLowest: 999999}, want: 54.6},
		"no C, M or R is current":                 {needs: needs{Allowed: []string{"r3.*", "g6f.*", "inf2.*"}}, want: 0.06},
		"none is current":                         {needs: needs{Allowed: []string{"r3.*"}}, want: 0.05},
		"spot":                                    {needs: needs{}, spotPercent: 100, want: 0.05},
		"spot over the lowest":                    {needs: needs{SpotOverLowest: 10}, spotPercent: 100, want: 0.03},
		"spot as a share of on demand":            {needs: needs{SpotOfOnDemand: 80}, spotPercent: 100, want: 0.08},
		"a share that nothing meets":              {needs: needs{SpotOfOnDemand: 1}, spotPercent: 100, want: 0.03},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c.needs.MinCPUs, c.needs.MinMemoryMiB = 2, 4096
				w.addPricedPool(linux(""), func(s *awssim.Settings) {
					s.Overrides, s.Distribution.SpotPercent = []awssim.Override{{Requirements: &c.needs}}, c.spotPercent
				})
				for name, hourly := range onDemand {
					w.SetPrice(awssim.Price{InstanceType: name}, hourly)
				}
				for name, hourly := range spot {
					w.SetPrice(awssim.Price{InstanceType: name, SpotZone: zoneA}, hourly)
				}
				if got, err := w.price(); err != nil || math.Abs(got.Next(0)-c.want) > 1e-9 {
					t.Errorf("got %v (%v), want %v", got.Next(0), err, c.want)
				}
			})
		})
	}
}

func TestPriceLookupsKeepToTheLimitAndAreShared(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.addPricedPool(awssim.Machine{Image: awssim.LinuxImage, Requirements: &awssim.Requirements{MinCPUs: 1}}, nil)
		for _, name := range []string{"c5.xlarge", "g4ad.xlarge", "g4dn.xlarge", "g4dn.12xlarge", "g6f.large", "inf2.24xlarge", "r5.2xlarge",
			"m5.24xlarge", "r5.12xlarge", "r3.large", "trn2.48xlarge"} {
			w.SetPrice(awssim.Price{InstanceType: name}, 1)
		}
		for _, want := range []int{26, 0} {
			calls := w.callsDuring(func() {
				if _, err := w.price(); err != nil {
					t.Fatal(err)
				}
			})
			if calls["GetProducts"] != want || w.PriceCallsOverLimit() > 0 {
				t.Errorf("%d calls, %d over the limit, want %d and none", calls["GetProducts"], w.PriceCallsOverLimit(), want)
			}
		}
	})
}

func TestMissingPricePermissionsAreNamed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.addPricedPool(awssim.Machine{InstanceType: "m5.large", Image: awssim.LinuxImage}, nil)
		w.Deny("GetProducts", "DescribeSpotPriceHistory")
		_, err := w.price()
		wantError(t, err, "allow pricing:GetProducts")
		findings := w.backend.Examine(t.Context())
		wantFinding(t, findings, cloud.Warning, "pricing:GetProducts")
		wantFinding(t, findings, cloud.Warning, "ec2:DescribeSpotPriceHistory")
	})
}

func TestThePriceListIsAskedInTheSamePartition(t *testing.T) {
	for region, want := range map[string]string{
		"us-west-2": "api.pricing.us-east-1.amazonaws.com", "eu-west-1": "api.pricing.eu-central-1.amazonaws.com",
		"cn-north-1": "api.pricing.cn-northwest-1.amazonaws.com.cn", "us-gov-west-1": "",
		"eusc-de-east-1": "api.pricing.eusc-de-east-1.amazonaws.eu", "us-iso-west-1": "api.pricing.us-iso-east-1.c2s.ic.gov",
		"us-isob-east-1": "api.pricing.us-isob-east-1.sc2s.sgov.gov", "eu-isoe-west-1": "api.pricing.eu-isoe-west-1.cloud.adc-e.uk",
		"us-isof-east-1": "api.pricing.us-isof-south-1.csp.hci.ic.gov",
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.addPricedPool(awssim.Machine{InstanceType: "m5.large", Image: awssim.LinuxImage}, nil)
			var got string
			w.restart(func(o *asg.Options) {
				// The transport opens no socket, whatever host a request names.
				o.SDK.Region, o.SDK.BaseEndpoint = region, nil
				o.SDK.HTTPClient = &http.Client{Transport: sim.Transport{Handler: http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
					if strings.Contains(r.URL.Host, "pricing") {
						got = r.URL.Host
					}
					w.ServeHTTP(reply, r)
				})}}
			})
			if _, err := w.price(); got != want {
				t.Errorf("%s asked %q (%v), want %q", region, got, err, want)
			}
		})
	}
}
