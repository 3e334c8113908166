// Package awssim simulates the parts of EC2 Auto Scaling, EC2, EKS and STS that
// scaleshim calls, behind their own wire protocols.
//
// Where AWS leaves a behaviour undocumented, the simulator takes the reading
// that would do the most harm: terminating an instance twice decrements twice,
// a launch cannot be seen until EC2 has answered and lands even if the size is
// lowered meanwhile, and scale-in takes the oldest instance of the fullest zone.
package awssim

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/scaleshim/scaleshim/sim"
)

const (
	// Region is that of New.
	Region = "us-east-1"
	// DiscoveryTag is on every group whose Settings do not take it off.
	DiscoveryTag = "k8s.io/cluster-autoscaler/enabled"
	// TemplatePrefix starts the tags that describe a group's nodes.
	TemplatePrefix = "k8s.io/cluster-autoscaler/node-template/"
	// DefaultTemplate is the launch template of a group that names no other.
	DefaultTemplate = "default"

	account = "123456789012"
)

// Cloud is one region of one account.
type Cloud struct {
	region string

	mu     sync.Mutex
	groups map[string]*group
	names  []string // of groups, sorted, since pages need an order
	// owners maps the ID of every instance there has been to its group.
	owners map[string]*group
	serial int // the last number used in an ID

	templates      []*template
	configurations map[string]Machine
	nodegroups     map[nodegroupKey]Nodegroup
	prices         priceBook

	faults sim.Faults
	// replaced is closed when the faults are, which frees hanging requests.
	replaced chan struct{}
	denied   []string
	broken   []string
	// terminations is nil unless their rate is limited.
	terminations *rate.Limiter
	// account is nil unless the rate of all Auto Scaling calls is.
	account  *rate.Limiter
	calls    map[string]int
	sessions []Session
}

var _ sim.Cloud = (*Cloud)(nil)

// New returns a region with no groups.
func New() *Cloud { return NewIn(Region, 0) }

// NewIn is New for another region, whose IDs are numbered from firstSerial.
func NewIn(region string, firstSerial int) *Cloud {
	c := &Cloud{
		region:         region,
		serial:         firstSerial,
		groups:         map[string]*group{},
		owners:         map[string]*group{},
		configurations: map[string]Machine{},
		nodegroups:     map[nodegroupKey]Nodegroup{},
		replaced:       make(chan struct{}),
		calls:          map[string]int{},
	}
	c.AddTemplateVersion(DefaultTemplate, Machine{InstanceType: "m5.large", Image: LinuxImage})
	return c
}

// Region is where its groups are.
func (c *Cloud) Region() string { return c.region }

// AddGroup implements sim.Cloud.
func (c *Cloud) AddGroup(spec sim.GroupSpec) { c.AddGroupWith(spec, func(*Settings) {}) }

// AddGroupWith adds a group whose settings are edited before it launches
// anything. With weights, Min, Max and Desired count units.
func (c *Cloud) AddGroupWith(spec sim.GroupSpec, edit func(*Settings)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at, exists := slices.BinarySearch(c.names, spec.Name)
	if exists {
		panic(fmt.Sprintf("awssim: group %q was added twice", spec.Name))
	}
	g := &group{cloud: c, name: spec.Name, serial: c.nextSerial(), launch: spec.Launch, Settings: defaultSettings(c.region, spec)}
	edit(&g.Settings)
	now := time.Now()
	for range spec.Running {
		g.addInstance(now.Add(-24 * time.Hour)).isNew = false
	}
	g.sizes = []size{{units: max(spec.Desired, g.liveUnits())}}
	c.groups[spec.Name] = g
	c.names = slices.Insert(c.names, at, spec.Name)
	g.reconcile(now)
}

// RemoveGroup deletes a group at once.
func (c *Cloud) RemoveGroup(name string) {
	c.change(name, func(g *group, _ time.Time) {
		delete(c.groups, name)
		c.names = slices.DeleteFunc(c.names, func(n string) bool { return n == name })
		maps.DeleteFunc(c.owners, func(_ string, owner *group) bool { return owner == g })
	})
}

// Configure edits a group's settings.
func (c *Cloud) Configure(name string, edit func(*Settings)) {
	c.change(name, func(g *group, _ time.Time) { edit(&g.Settings) })
}

// SetLaunch implements sim.Cloud.
func (c *Cloud) SetLaunch(name string, launch sim.Launch) {
	c.change(name, func(g *group, now time.Time) {
		g.attempts = nil // They are decided anew.
		g.launch, g.retryAt = launch, now
	})
}

// SetDesired implements sim.Cloud. The bounds widen to admit the size.
func (c *Cloud) SetDesired(name string, units int) {
	c.change(name, func(g *group, now time.Time) {
		g.Min, g.Max = min(g.Min, units), max(g.Max, units)
		g.excused += max(g.desired()-units, 0)
		g.resize(size{since: now, units: units})
	})
}

// Evict implements sim.Cloud.
func (c *Cloud) Evict(providerID string) {
	c.changeInstance(providerID, func(g *group, in *instance, now time.Time) {
		g.endFirst(in, Unhealthy, now)
	})
}

// Terminate ends an instance by ID and keeps the size, as another writer would: EKS, in an upgrade.
func (c *Cloud) Terminate(providerID string) {
	c.changeInstance(providerID, func(g *group, in *instance, now time.Time) {
		g.end(in, sim.Reclaimed, userRequest, now)
	})
}

// SetLifecycle pins the state in which an instance is listed. It goes on filling
// its place in the group, so that nothing is launched in its stead.
func (c *Cloud) SetLifecycle(providerID, state string) {
	c.changeInstance(providerID, func(_ *group, in *instance, _ time.Time) { in.pinned = state })
}

// Surge implements sim.Cloud.
func (c *Cloud) Surge(name string, lasts time.Duration) {
	c.change(name, func(g *group, now time.Time) {
		for _, old := range slices.Clone(g.instances) {
			if old.counts() {
				g.launchFirst(old, Rebalancing, now, lasts)
			}
		}
	})
}

// Replace is Surge for one instance, as Capacity Rebalancing does it.
func (c *Cloud) Replace(providerID string, lasts time.Duration) {
	c.ReplaceFor(Rebalancing, providerID, lasts)
}

// ReplaceFor is Replace with another motive. Unhealthy stands for a launch-first maintenance policy.
func (c *Cloud) ReplaceFor(motive Motive, providerID string, lasts time.Duration) {
	c.changeInstance(providerID, func(g *group, in *instance, now time.Time) {
		if in.counts() {
			g.launchFirst(in, motive, now, lasts)
		}
	})
}

// MarkUnhealthy lists an instance as unhealthy. After the given time, AWS replaces it.
func (c *Cloud) MarkUnhealthy(providerID string, lasts time.Duration) {
	c.changeInstance(providerID, func(_ *group, in *instance, now time.Time) { in.unhealthy, in.dies = true, now.Add(lasts) })
}

// Protect sets or clears an instance's flag against scale-in, as another writer would.
func (c *Cloud) Protect(providerID string, on bool) {
	c.changeInstance(providerID, func(_ *group, in *instance, now time.Time) { in.protect(now, on) })
}

// RaceNextShrink implements sim.Cloud.
func (c *Cloud) RaceNextShrink(name string) {
	c.change(name, func(g *group, _ time.Time) { g.raceShrink = true })
}

// AddActivity puts an entry in a group's history, and changes nothing else.
func (c *Cloud) AddActivity(name string, entry Activity) {
	c.change(name, func(g *group, _ time.Time) {
		g.activities = append(g.activities, &activity{id: c.nextSerial(), group: name, Activity: entry})
	})
}

// SetFaults implements sim.Cloud. Only a group's activities can be Unreadable,
// since groups themselves are described in batches.
func (c *Cloud) SetFaults(faults sim.Faults) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = faults
	close(c.replaced)
	c.replaced = make(chan struct{})
}

// Deny sets the operations for which the caller lacks permission.
func (c *Cloud) Deny(operations ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.denied = operations
}

// LimitTerminations throttles those above a rate.
func (c *Cloud) LimitTerminations(perSecond int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.terminations = rate.NewLimiter(rate.Limit(perSecond), perSecond)
}

// LimitCalls throttles Auto Scaling calls of any kind above a rate.
func (c *Cloud) LimitCalls(perSecond int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.account = rate.NewLimiter(rate.Limit(perSecond), perSecond)
}

// Break sets the operations that answer with a server error.
func (c *Cloud) Break(operations ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.broken = operations
}

// State implements sim.Cloud.
func (c *Cloud) State(name string) sim.State {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.mustFind(name)
	g.catchUp(time.Now())
	state := sim.State{Desired: g.desired(), Writes: slices.Clone(g.writes), Machines: make([]sim.Machine, len(g.instances))}
	for i, in := range g.instances {
		state.Machines[i] = in.Machine
	}
	return state
}

// Calls implements sim.Cloud.
func (c *Cloud) Calls() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.calls)
}

// change brings a group up to date, edits it, and lets it react.
func (c *Cloud) change(name string, edit func(*group, time.Time)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g, now := c.mustFind(name), time.Now()
	g.catchUp(now)
	edit(g, now)
	g.reconcile(now)
}

func (c *Cloud) changeInstance(providerID string, edit func(*group, *instance, time.Time)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if g, in := c.findInstance(instanceID(providerID), now); in != nil {
		edit(g, in, now)
		g.reconcile(now)
	}
}

// findInstance returns a listed instance and its group, or nils.
func (c *Cloud) findInstance(id string, now time.Time) (*group, *instance) {
	g := c.owners[id]
	if g == nil {
		return nil, nil
	}
	g.catchUp(now)
	for _, in := range g.instances {
		if in.id == id && g.lifecycle(in, now) != "" {
			return g, in
		}
	}
	return nil, nil
}

func (c *Cloud) mustFind(name string) *group {
	g := c.groups[name]
	if g == nil {
		panic(fmt.Sprintf("awssim: no group %q", name))
	}
	return g
}

func (c *Cloud) nextSerial() int {
	c.serial++
	return c.serial
}
