package fleet

import (
	"cmp"
	"regexp"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// maxCodes bounds the values of the code label, since the cloud chooses them.
const maxCodes = 32

var plainCode = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

// metrics are the counters. Gauges are read from the ledgers when scraped.
type metrics struct {
	failures, writes, adoptions, owedBackoffs, repairs *prometheus.CounterVec
	registration                                       *prometheus.HistogramVec

	target, desired, maximum, machines, placeholders, writtenOff, age, template, protected *prometheus.Desc
	leftOut, usable, readOnly, called                                                      *prometheus.Desc

	mu    sync.Mutex
	codes map[string]bool
}

func newMetrics() *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		opts := prometheus.CounterOpts{Name: "scaleshim_group_" + name, Help: help}
		return prometheus.NewCounterVec(opts, append([]string{"group"}, labels...))
	}
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("scaleshim_group_"+name, help, append([]string{"group"}, labels...), nil)
	}
	return &metrics{
		failures:     counter("failures_total", "Failed launches and missed deadlines.", "code"),
		writes:       counter("writes_total", "Writes to the cloud.", "kind", "outcome"),
		adoptions:    counter("adoptions_total", "Slots and machines in flight that an increase took over."),
		owedBackoffs: counter("owed_backoffs_total", "Increases refused to make the autoscaler back off."),
		repairs:      counter("repairs_total", "Lowered sizes raised again for a machine that crossed the write."),
		registration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "scaleshim_group_registration_seconds",
			Help:    "Time from an awaited machine's launch until its Node was seen.",
			Buckets: []float64{15, 30, 60, 90, 120, 180, 300, 600, 900},
		}, []string{"group"}),

		target:       gauge("target", "The size that the autoscaler is told."),
		desired:      gauge("desired", "The size that the cloud has been asked for."),
		maximum:      gauge("max_size", "The largest size that the autoscaler may ask for."),
		machines:     gauge("machines", "Machines in the group.", "state"),
		placeholders: gauge("placeholders", "Machines in the target that do not exist yet."),
		writtenOff:   gauge("written_off", "Capacity in the cloud's size that the autoscaler has given up on."),
		age:          gauge("snapshot_age_seconds", "Time since the group was last read."),
		template:     gauge("has_template", "1 if the group has a node template."),
		protected:    gauge("protected_seconds", "Time for which there have been scale-in protection flags to clear."),
		leftOut:      prometheus.NewDesc("scaleshim_groups_left_out", "Groups that were found and are not served.", nil, nil),
		usable:       prometheus.NewDesc("scaleshim_refresh_ok", "1 if Refresh would succeed.", nil, nil),
		readOnly:     prometheus.NewDesc("scaleshim_read_only", "1 if scaleshim only watches.", nil, nil),
		called:       prometheus.NewDesc("scaleshim_autoscaler_last_call_timestamp_seconds", "When an autoscaler last began a loop, or 0.", nil, nil),

		codes: make(map[string]bool),
	}
}

// count follows the stream of events.
func (m *metrics) count(e Event) {
	switch e.Kind {
	case CapacityFailed:
		m.failures.WithLabelValues(e.Group, m.codeLabel(e.Failure.Code)).Inc()
	case Registered:
		m.registration.WithLabelValues(e.Group).Observe(e.Took.Seconds())
	case Adopted:
		m.adoptions.WithLabelValues(e.Group).Add(float64(e.Count))
	case BackoffOwed:
		m.owedBackoffs.WithLabelValues(e.Group).Inc()
	case Repaired:
		m.repairs.WithLabelValues(e.Group).Inc()
	case Wrote:
		m.writes.WithLabelValues(e.Group, string(e.Write.Kind), e.Outcome()).Inc()
	case GroupDropped:
		for _, vector := range m.vectors() {
			vector.DeletePartialMatch(prometheus.Labels{"group": e.Group})
		}
	}
}

func (m *metrics) codeLabel(code string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.codes[code] && (len(m.codes) == maxCodes || !plainCode.MatchString(code)) {
		return "other"
	}
	m.codes[code] = true
	return code
}

func (m *metrics) vectors() []*prometheus.MetricVec {
	return []*prometheus.MetricVec{
		m.failures.MetricVec, m.writes.MetricVec, m.adoptions.MetricVec,
		m.owedBackoffs.MetricVec, m.repairs.MetricVec, m.registration.MetricVec,
	}
}

// Describe implements prometheus.Collector.
func (f *Fleet) Describe(ch chan<- *prometheus.Desc) {
	m := f.metrics
	for _, vector := range m.vectors() {
		vector.Describe(ch)
	}
	for _, desc := range []*prometheus.Desc{
		m.target, m.desired, m.maximum, m.machines, m.placeholders, m.writtenOff, m.age, m.template, m.protected,
		m.leftOut, m.usable, m.readOnly, m.called, priceDesc, priceAgeDesc,
	} {
		ch <- desc
	}
}

// Collect implements prometheus.Collector.
func (f *Fleet) Collect(ch chan<- prometheus.Metric) {
	m := f.metrics
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	status := f.Status()
	gauge(m.leftOut, float64(len(status.LeftOut)))
	gauge(m.usable, oneIf(f.Readiness() == nil))
	gauge(m.readOnly, oneIf(status.ReadOnly))
	// No autoscaler should call a watcher, so there is nothing to alert on.
	if !status.ReadOnly {
		gauge(m.called, float64(max(0, status.CalledAt.Unix())))
	}
	for _, g := range status.Groups {
		gauge(m.target, float64(g.Target), g.ID)
		gauge(m.desired, float64(g.Desired), g.ID)
		gauge(m.maximum, float64(g.Max), g.ID)
		gauge(m.machines, float64(g.Running), g.ID, "running")
		gauge(m.machines, float64(g.Booting), g.ID, "booting")
		gauge(m.machines, float64(g.Failed), g.ID, "failed")
		gauge(m.machines, float64(g.Deleting), g.ID, "deleting")
		if g.Parks {
			gauge(m.machines, float64(g.Parked), g.ID, "parked")
			gauge(m.machines, float64(g.Starting), g.ID, "starting")
		}
		gauge(m.placeholders, float64(g.Placeholders), g.ID)
		gauge(m.writtenOff, float64(g.WrittenOff), g.ID)
		gauge(m.age, time.Since(g.ReadAt).Seconds(), g.ID)
		gauge(m.template, oneIf(g.HasTemplate), g.ID)
		gauge(m.protected, time.Since(cmp.Or(g.ProtectedSince, time.Now())).Truncate(time.Second).Seconds(), g.ID)
		collectPrice(ch, g)
		// A counter that first appears at 1 shows no increase, so these start at 0.
		for _, counter := range []*prometheus.CounterVec{m.adoptions, m.owedBackoffs, m.repairs} {
			counter.WithLabelValues(g.ID)
		}
	}
	for _, vector := range m.vectors() {
		vector.Collect(ch)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
