package fleet

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	priceDesc = prometheus.NewDesc("scaleshim_group_hourly_price",
		"The price that the autoscaler is told for the group's next machine.", []string{"group", "source"}, nil)
	priceAgeDesc = prometheus.NewDesc("scaleshim_group_price_age_seconds",
		"Time since the group's price was read.", []string{"group"}, nil)
)

func collectPrice(ch chan<- prometheus.Metric, g GroupStatus) {
	if p := g.Price; p.Source != "" {
		ch <- prometheus.MustNewConstMetric(priceDesc, prometheus.GaugeValue, p.Hourly, g.ID, string(p.Source))
		ch <- prometheus.MustNewConstMetric(priceAgeDesc, prometheus.GaugeValue, time.Since(p.AsOf).Seconds(), g.ID)
	}
}
