package report

import (
	"regexp"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scaleshim/scaleshim/internal/core/news"
)

// maxCodes bounds the values of the code label, since the cloud chooses them.
const maxCodes = 32

// otherCode stands for the rest.
const otherCode = "other"

var plainCode = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

// Counters are the metrics that follow from events.
type Counters struct {
	failures, writes, adoptions, owedBackoffs, repairs *prometheus.CounterVec
	registration, wait                                 *prometheus.HistogramVec

	mu    sync.Mutex
	codes map[string]bool
}

func newCounters() *Counters {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		opts := prometheus.CounterOpts{Name: "scaleshim_group_" + name, Help: help}
		return prometheus.NewCounterVec(opts, append([]string{"group"}, labels...))
	}
	return &Counters{
		failures:     counter("failures_total", "Failed launches, refused increases and missed deadlines. Placeholders that fail together count once.", "code"),
		writes:       counter("writes_total", "Writes to the cloud.", "kind", "outcome"),
		adoptions:    counter("adoptions_total", "Placeholders and booting machines that an increase took over, in place of buying more."),
		owedBackoffs: counter("owed_backoffs_total", "Increases refused to make the autoscaler back off."),
		repairs:      counter("repairs_total", "Sizes raised again because a write left too little room for the machines."),
		registration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "scaleshim_group_registration_seconds",
			Help:    "Time from an awaited machine's launch until its Node was usable.",
			Buckets: []float64{15, 30, 60, 90, 120, 180, 300, 600, 900},
		}, []string{"group"}),
		wait: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "scaleshim_group_time_to_node_seconds",
			Help:    "Time from the autoscaler's request until the Node was usable. Its count is the machines delivered.",
			Buckets: []float64{15, 30, 60, 90, 120, 180, 300, 600, 900},
		}, []string{"group"}),
		codes: make(map[string]bool),
	}
}

func (c *Counters) count(e news.Event) {
	switch e.Kind {
	case news.CapacityFailed:
		c.failures.WithLabelValues(e.Group, c.codeLabel(e.Failure.Code)).Inc()
	case news.Registered:
		c.registration.WithLabelValues(e.Group).Observe(e.Took.Seconds())
		c.wait.WithLabelValues(e.Group).Observe(e.Waited.Seconds())
	case news.Adopted:
		c.adoptions.WithLabelValues(e.Group).Add(float64(e.Count))
	case news.BackoffOwed:
		c.owedBackoffs.WithLabelValues(e.Group).Inc()
	case news.Repaired:
		c.repairs.WithLabelValues(e.Group).Inc()
	case news.Wrote:
		c.writes.WithLabelValues(e.Group, string(e.Write.Kind), e.Outcome()).Inc()
	case news.GroupDropped:
		for _, vector := range c.Vectors() {
			vector.DeletePartialMatch(prometheus.Labels{"group": e.Group})
		}
	}
}

func (c *Counters) codeLabel(code string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.codes[code] && (len(c.codes) == maxCodes || !plainCode.MatchString(code)) {
		return otherCode
	}
	c.codes[code] = true
	return code
}

// StartAtZero is for a group that is served. A counter that first appears at 1 shows no increase.
func (c *Counters) StartAtZero(group string) {
	for _, counter := range []*prometheus.CounterVec{c.adoptions, c.owedBackoffs, c.repairs} {
		counter.WithLabelValues(group)
	}
}

// Vectors are for a collector to pass on.
func (c *Counters) Vectors() []*prometheus.MetricVec {
	return []*prometheus.MetricVec{
		c.failures.MetricVec, c.writes.MetricVec, c.adoptions.MetricVec,
		c.owedBackoffs.MetricVec, c.repairs.MetricVec, c.registration.MetricVec, c.wait.MetricVec,
	}
}
