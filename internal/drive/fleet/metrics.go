package fleet

import (
	"cmp"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scaleshim/scaleshim/internal/drive/report"
)

// gauges are read from the groups when they are scraped.
type gauges struct {
	target, desired, maximum, machines, placeholders, writtenOff, age, template *prometheus.Desc
	protected, denied, strays, price, priceAge                                  *prometheus.Desc
	cannotGrow, blocked, failing, asked                                         *prometheus.Desc
	leftOut, usable, readOnly, called                                           *prometheus.Desc
	sourceUp, notesOK, notesOwned, notesBytes                                   *prometheus.Desc
	viewOK, halted, pending                                                     *prometheus.Desc
	all                                                                         []*prometheus.Desc
}

func newGauges() *gauges {
	g := &gauges{}
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		g.all = append(g.all, prometheus.NewDesc("scaleshim_"+name, help, labels, nil))
		return g.all[len(g.all)-1]
	}
	g.target = gauge("group_target", "The size that the autoscaler is told.", "group")
	g.desired = gauge("group_desired", "The size that the cloud has been asked for, in the group's own units.", "group")
	g.maximum = gauge("group_max_size", "The largest size that the autoscaler may ask for.", "group")
	g.machines = gauge("group_machines", "Machines in the group.", "group", "state")
	g.placeholders = gauge("group_placeholders", "Machines in the target that do not exist yet.", "group")
	g.writtenOff = gauge("group_written_off", "Capacity in the cloud's size that the autoscaler has given up on.", "group")
	g.age = gauge("group_snapshot_age_seconds", "Time since the group was last read.", "group")
	g.template = gauge("group_has_template", "1 if the group has a node template.", "group")
	g.protected = gauge("group_protected_seconds", "Time for which there have been scale-in protection flags to clear.", "group")
	g.denied = gauge("group_protection_denied", "1 if the last attempt to protect machines from scale-in was refused.", "group")
	g.strays = gauge("group_stray_flags", "1 if scaleshim cannot clear protection flags that it set.", "group")
	g.price = gauge("group_hourly_price", "The price that the autoscaler is told for the group's next machine.", "group", "source")
	g.priceAge = gauge("group_price_age_seconds", "Time since the group's price was read.", "group")
	g.cannotGrow = gauge("group_cannot_grow", "1 if the group cannot grow, with the reason.", "group", "reason")
	g.blocked = gauge("group_cannot_grow_seconds_total", "Time for which the group could not grow.", "group", "reason")
	g.failing = gauge("group_failing_seconds", "Time from the first to the last failure that no successful launch has followed.", "group", "cause")
	g.asked = gauge("group_requested_total", "Machines that the autoscaler has asked for.", "group")
	g.leftOut = gauge("groups_left_out", "Groups that were found and are not served.")
	g.usable = gauge("refresh_ok", "1 if Refresh would succeed.")
	g.readOnly = gauge("read_only", "1 if scaleshim only watches.")
	g.called = gauge("autoscaler_last_call_timestamp_seconds", "When an autoscaler last began a loop, or 0. Absent in read-only mode.")
	g.sourceUp = gauge("source_up", "0 if the source cannot be read.", "source")
	g.notesOK = gauge("state_configmap_ok", "1 if --state-configmap has no finding.")
	g.notesOwned = gauge("state_configmap_owned", "1 if this sidecar owns it.")
	g.notesBytes = gauge("state_configmap_bytes", "Its size.")
	g.viewOK = gauge("cluster_view_ok", "1 if the view of the cluster is in use.")
	g.halted = gauge("autoscaler_halted", "1 if unready Nodes have stopped all scaling.")
	g.pending = gauge("pending_pods", "Pods that fit a group that can deliver (hopeful), only others (blocked), or none (unfit).", "outlook")
	return g
}

// Describe implements prometheus.Collector.
func (f *Fleet) Describe(ch chan<- *prometheus.Desc) {
	for _, vector := range f.reporter.Vectors() {
		vector.Describe(ch)
	}
	for _, desc := range f.gauges.all {
		ch <- desc
	}
}

// Collect implements prometheus.Collector.
func (f *Fleet) Collect(ch chan<- prometheus.Metric) {
	m := f.gauges
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	status := f.Status()
	gauge(m.leftOut, float64(len(status.LeftOut)))
	f.collectCluster(gauge)
	gauge(m.usable, oneIf(f.Readiness() == nil))
	gauge(m.readOnly, oneIf(status.ReadOnly))
	// No autoscaler should call a watcher, so there is nothing to alert on.
	if !status.ReadOnly {
		gauge(m.called, float64(max(0, status.CalledAt.Unix())))
	}
	for _, s := range status.Sources {
		gauge(m.sourceUp, oneIf(!s.Down), s.Name)
	}
	if notes, hasStore := f.notesStatus(); hasStore {
		gauge(m.notesOK, oneIf(len(notes.Findings) == 0))
		gauge(m.notesOwned, oneIf(notes.Ours))
		gauge(m.notesBytes, float64(notes.Bytes))
	}
	for _, g := range status.LeftOut {
		gauge(m.cannotGrow, 1, strings.ToValidUTF8(g.ID, "?"), string(report.LeftOut))
	}
	for _, g := range status.Groups {
		gauge(m.cannotGrow, oneIf(g.CannotGrow != ""), g.ID, cmp.Or(string(g.CannotGrow), "none"))
		ch <- prometheus.MustNewConstMetric(m.asked, prometheus.CounterValue, float64(g.Totals.Asked), g.ID)
		for reason, lasted := range g.Totals.Blocked {
			ch <- prometheus.MustNewConstMetric(m.blocked, prometheus.CounterValue, lasted.Seconds(), g.ID, string(reason))
		}
		if g.Failing.Count > 0 && g.LastFailure != nil {
			gauge(m.failing, g.Failing.Last.Sub(g.Failing.Since).Seconds(), g.ID, string(report.CauseOf(g.LastFailure)))
		}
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
		gauge(m.denied, oneIf(g.ShieldDenied), g.ID)
		gauge(m.strays, oneIf(g.StrayFlags), g.ID)
		if p := g.Price; p.Source != "" {
			gauge(m.price, p.Hourly, g.ID, string(p.Source))
			gauge(m.priceAge, time.Since(p.AsOf).Seconds(), g.ID)
		}
		f.reporter.StartAtZero(g.ID)
	}
	for _, vector := range f.reporter.Vectors() {
		vector.Collect(ch)
	}
}

func (f *Fleet) collectCluster(gauge func(desc *prometheus.Desc, value float64, labels ...string)) {
	if f.cluster.mirror == nil {
		return
	}
	pods, inUse := f.pendingPods()
	gauge(f.gauges.viewOK, oneIf(inUse))
	if inUse {
		gauge(f.gauges.pending, float64(pods.Hopeful), "hopeful")
		gauge(f.gauges.pending, float64(pods.Blocked), "blocked")
		gauge(f.gauges.pending, float64(pods.Unfit), "unfit")
	}
	if health := f.cluster.health.Load(); health != nil {
		gauge(f.gauges.halted, oneIf(health.Halted))
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
