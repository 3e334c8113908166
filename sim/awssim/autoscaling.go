package awssim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/sim"
)

const (
	maxRecords = 100
	// shownFor is the age up to which a machine that has been listed is not omitted again.
	shownFor = 30 * time.Second
)

// page cuts out the items that a request asks for, and writes the next token.
func page[T any](r *request, items []T, usual int) ([]T, *apiError) {
	size := r.number("MaxRecords", usual)
	if size < 1 || size > maxRecords {
		return nil, invalid("MaxRecords must be from 1 to %d.", maxRecords)
	}
	if r.faults.PageSize > 0 {
		size = min(size, r.faults.PageSize)
	}
	from := min(max(r.number("NextToken", 0), 0), len(items))
	to := min(from+size, len(items))
	if r.faults.RepeatTokens {
		r.out.number("NextToken", 0)
	} else if to < len(items) {
		r.out.number("NextToken", to)
	}
	return items[from:to], nil
}

type filter struct {
	name   string
	values []string
}

func (r *request) filters() []filter {
	var filters []filter
	for i := 1; ; i++ {
		prefix := "Filters.member." + strconv.Itoa(i)
		if !r.Has(prefix + ".Name") {
			return filters
		}
		filters = append(filters, filter{r.Get(prefix + ".Name"), r.list(prefix + ".Values.member")})
	}
}

func (f filter) matches(tags map[string]string) bool {
	if key, ok := strings.CutPrefix(f.name, "tag:"); ok {
		value, tagged := tags[key]
		return tagged && slices.Contains(f.values, value)
	}
	return f.name == "tag-key" && slices.ContainsFunc(f.values, func(key string) bool {
		_, tagged := tags[key]
		return tagged
	})
}

func (c *Cloud) describeGroups(r *request) *apiError {
	const usual = 50
	names := r.list("AutoScalingGroupNames.member")
	if len(names) > max(r.number("MaxRecords", usual), usual) {
		return invalid("The number of group names may not exceed MaxRecords.")
	}
	if len(names) == 0 {
		if r.noBody = sim.Spend(&c.faults.EmptyBodies); !r.noBody && !sim.Spend(&c.faults.EmptyListings) {
			names = c.names
		}
	} else {
		slices.Sort(names)
		names = slices.Compact(names)
	}
	filters := r.filters()
	var groups []*group
	for _, name := range names {
		g := c.groups[name]
		if g != nil && !slices.ContainsFunc(filters, func(f filter) bool { return !f.matches(g.Tags) }) {
			groups = append(groups, g)
		}
	}
	groups, err := page(r, groups, usual)
	each(&r.out, "AutoScalingGroups", "member", groups, func(g *group) {
		g.catchUp(r.now)
		g.write(r)
	})
	return err
}

func (g *group) write(r *request) {
	d := &r.out
	d.text("AutoScalingGroupName", g.name)
	d.text("AutoScalingGroupARN", fmt.Sprintf("arn:aws:autoscaling:%s:%s:autoScalingGroup:%d:autoScalingGroupName/%s", g.cloud.region, account, g.serial, g.name))
	d.number("MinSize", g.Min)
	d.number("MaxSize", g.Max)
	d.number("DesiredCapacity", g.desiredAt(r.seen()))
	d.optional("DesiredCapacityType", g.CapacityType)
	d.optional("Status", g.Status)
	d.text("NewInstancesProtectedFromScaleIn", strconv.FormatBool(g.ProtectsNew))
	if g.Operator != "" {
		d.element("Operator", func() { d.text("Principal", g.Operator) })
	}
	d.texts("AvailabilityZones", "member", g.Zones)
	d.texts("AvailabilityZoneIds", "member", g.ZoneIDs)
	each(d, "SuspendedProcesses", "member", g.Suspended, func(process string) {
		d.text("ProcessName", process)
		d.text("SuspensionReason", "User suspended")
	})
	each(d, "Tags", "member", slices.Sorted(maps.Keys(g.Tags)), func(key string) {
		d.text("Key", key)
		d.text("Value", g.Tags[key])
	})
	g.writeLaunchSource(d)
	d.element("Instances", func() {
		n := 0
		for _, in := range g.instances {
			state := g.lifecycle(in, r.seen())
			if state == "" {
				continue
			}
			age := r.now.Sub(in.Launched)
			if age >= r.faults.ListingLag && (n >= r.faults.OmitOldest || in.isNew) {
				in.isNew = in.isNew && age < shownFor
				d.element("member", func() { g.writeInstance(r, in, state) })
			}
			n++
		}
	})
}

// writeInstance includes fields that scaleshim ignores, so that a reply costs
// as much to parse as a real one.
func (g *group) writeInstance(r *request, in *instance, state string) {
	d, health := &r.out, "Healthy"
	if in.unhealthy {
		health = "Unhealthy"
	}
	d.text("InstanceId", in.id)
	d.text("AvailabilityZone", in.zone)
	d.text("LifecycleState", state)
	d.text("InstanceType", "m5.large")
	d.text("HealthStatus", health)
	d.text("ProtectedFromScaleIn", strconv.FormatBool(in.protectedAt(r.seen())))
	g.Template.write(d, "LaunchTemplate")
	if in.weight > 0 {
		d.number("WeightedCapacity", in.weight)
	}
}

func (g *group) writeLaunchSource(d *document) {
	switch {
	case g.LaunchConfiguration != "":
		d.text("LaunchConfigurationName", g.LaunchConfiguration)
	case g.Overrides == nil:
		g.Template.write(d, "LaunchTemplate")
	default:
		d.element("MixedInstancesPolicy", func() {
			g.Distribution.write(d)
			d.element("LaunchTemplate", func() {
				g.Template.write(d, "LaunchTemplateSpecification")
				each(d, "Overrides", "member", g.Overrides, func(o Override) { o.write(d) })
			})
		})
	}
}

func (t TemplateRef) write(d *document, name string) {
	if t == (TemplateRef{}) {
		return
	}
	d.element(name, func() {
		d.optional("LaunchTemplateName", t.Name)
		d.optional("LaunchTemplateId", t.ID)
		d.optional("Version", t.Version)
	})
}

func (o Override) write(d *document) {
	d.optional("InstanceType", o.InstanceType)
	d.optional("ImageId", o.Image)
	o.Template.write(d, "LaunchTemplateSpecification")
	if o.Weight > 0 && o.Requirements == nil {
		d.number("WeightedCapacity", o.Weight)
	}
	if q := o.Requirements; q != nil {
		d.element("InstanceRequirements", func() {
			d.element("VCpuCount", func() { d.number("Min", q.MinCPUs) })
			d.element("MemoryMiB", func() { d.number("Min", q.MinMemoryMiB) })
			d.texts("AllowedInstanceTypes", "member", q.Allowed)
			q.writeProtection(d, strings.ToUpper)
			if q.MinGPUs > 0 {
				d.element("AcceleratorCount", func() { d.number("Min", q.MinGPUs) })
				d.texts("AcceleratorManufacturers", "member", []string{"nvidia"})
				d.texts("AcceleratorTypes", "member", []string{"gpu"})
			}
		})
	}
}

func (c *Cloud) describeActivities(r *request) *apiError {
	names := c.names
	if name := r.Get("AutoScalingGroupName"); name != "" {
		if name == r.faults.Unreadable {
			return serverError
		}
		names = []string{name}
	}
	var since time.Time
	for _, f := range r.filters() {
		t, err := time.Parse(time.RFC3339, strings.Join(f.values, ","))
		if f.name != "StartTimeLowerBound" || err != nil {
			return invalid("The filter %s is not valid.", f.name)
		}
		since = t.Add(-r.faults.Skew)
	}
	seen := r.seen()
	var activities []*activity
	for _, name := range names {
		g := c.groups[name]
		if g == nil {
			continue
		}
		g.catchUp(r.now)
		for _, a := range g.activities {
			// The allowance covers starts that record has moved apart.
			if a.Started.Sub(seen) < maxInstances*time.Microsecond && !a.Started.Before(since) {
				activities = append(activities, a)
			}
		}
	}
	rank := func(a *activity) int {
		if a.endedBy(seen) {
			return 1
		}
		return 0
	}
	slices.SortFunc(activities, func(a, b *activity) int {
		return cmp.Or(rank(a)-rank(b), b.Started.Compare(a.Started), b.id-a.id)
	})
	activities, err := page(r, activities, maxRecords)
	each(&r.out, "Activities", "member", activities, func(a *activity) { a.write(r, seen) })
	return err
}

func (a *activity) write(r *request, seen time.Time) {
	d := &r.out
	d.text("ActivityId", fmt.Sprintf("00000000-0000-4000-8000-%012x", a.id))
	d.text("AutoScalingGroupName", a.group)
	d.text("StartTime", r.timestamp(a.Started))
	description, status := a.Description, "InProgress"
	if a.instance != nil && !a.instance.Launched.After(seen) {
		description, status = description+": "+a.instance.id, "MidLifecycleAction"
	}
	if a.endedBy(seen) {
		status = a.Status
		d.text("EndTime", r.timestamp(a.Ended))
		if a.Message != "" {
			d.text("StatusMessage", a.Message)
			description += ".  Status Reason: " + a.Message
		}
	}
	d.text("Description", description)
	cause := a.Cause
	if !a.decision.at.IsZero() {
		cause = a.decision.cause(r)
	}
	d.optional("Cause", cause)
	if a.Zone != "" {
		d.text("Details", fmt.Sprintf(`{"Subnet ID":"subnet-0","Availability Zone":%q}`, a.Zone))
	}
	d.text("StatusCode", status)
}
