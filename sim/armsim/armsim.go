// Package armsim simulates the part of Azure Resource Manager that scaleshim
// uses: one resource group of scale sets, the catalogue of sizes, and a token
// endpoint. It shares no code with the backend, so that each checks the other.
//
// Where Azure's behaviour is not documented, Options selects a reading. Time
// and locking follow package sim.
package armsim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/sim"
)

// The one tenant, subscription and resource group that exist.
const (
	TenantID       = "7e4a4700-0000-4000-8000-000000000001"
	SubscriptionID = "5b5c1b00-0000-4000-8000-000000000002"
	ClientID       = "c11e4700-0000-4000-8000-000000000003"
	ClientSecret   = "simulated~secret/for+tests"
	// ResourceGroup is in mixed case because Azure, azure.json and a Node each
	// spell a group's name in their own way.
	ResourceGroup = "Sim-Nodes"
	Location      = "simregion"
	// Discovery matches every group that AddGroup adds.
	Discovery    = "label:" + DiscoveryTag + "=true"
	DiscoveryTag = "cluster-autoscaler-enabled"
)

// TakenBackAfter is how long a VM is listed under Options.TakesBack.
const TakenBackAfter = 20 * time.Second

// Options choose among readings of Azure's behaviour. The zero value is the
// likeliest one, with Uniform sets.
type Options struct {
	// ResourceGroup is that constant if it is empty. IDs are numbered from FirstSerial.
	ResourceGroup string
	FirstSerial   int

	// Flexible makes AddGroup add sets in Flexible orchestration.
	Flexible bool
	// RollBack makes a failed allocation lower the capacity again, instead of
	// leaving failed VMs in the set.
	RollBack bool
	// LeavesGap makes a failed allocation leave neither a VM nor a lower capacity.
	LeavesGap bool
	// TakesBack makes a failed allocation list its VM as Creating for TakenBackAfter. The VM then
	// vanishes as the operation fails, and the capacity stays unless RollBack is set.
	TakesBack bool
	// DeltaWrites makes a Flexible set create or delete as many VMs as a write
	// changes its capacity by, however many it has.
	DeltaWrites bool
	// LateDecrement lowers the capacity when a deleted VM has gone, instead of
	// when the delete is accepted.
	LateDecrement bool
	// Stall keeps an operation in progress while it has a silent launch.
	// Otherwise the operation succeeds with the VM still missing.
	Stall bool
	// ViewOnly leaves all but the instance view out of an expanded listing of
	// Flexible VMs.
	ViewOnly bool
	// ViewWithIDs leaves only the provisioning state out of it.
	ViewWithIDs bool
	// FullSize gives the catalogue, and each set and VM, their real bulk.
	FullSize bool
	// FrontDoor adds Resource Manager's own limits on a principal's reads and
	// writes to those of the compute provider.
	FrontDoor bool
	// DropPreempted makes a start or a deallocation come to nothing when a later
	// operation cancels it. Otherwise that operation finishes the job.
	DropPreempted bool

	// BootTime is how long a new VM is listed as Creating.
	BootTime time.Duration
	// DeleteTime is how long a VM is listed as Deleting. Zero means 5 s.
	DeleteTime time.Duration
	// DeallocateTime is how long a VM is listed as deallocating. Zero means 40 s.
	DeallocateTime time.Duration
	// StartTime is how long a start takes, after its Launch's Delay. Zero means 10 s. The
	// VM shows as deallocated but Updating until half of it has passed.
	StartTime time.Duration
}

// Sim is a simulated Azure. It implements sim.Cloud.
type Sim struct {
	resourceGroup string
	options       Options
	mux           *http.ServeMux
	ballast       json.RawMessage // nil unless FullSize

	mu         sync.Mutex
	sets       map[string]*scaleSet // by lower-case name
	order      []*scaleSet
	operations map[string]*operation
	serial     int // makes identifiers unique
	faults     sim.Faults
	// faultsReplaced is closed to release the requests that hang.
	faultsReplaced chan struct{}
	calls          map[string]int
	buckets        map[bucketKey]*bucket
	overLimit      int
	throttled      map[string]time.Time // by operation
	denied         map[string]bool      // by action
	granted        []string             // nil grants all
	quota          *int                 // in cores; nil has no limit
	signIns        []SignIn
	prices         priceBook
}

var _ sim.Cloud = (*Sim)(nil)

// New returns a resource group with nothing in it.
func New(options Options) *Sim {
	options.DeleteTime = cmp.Or(options.DeleteTime, 5*time.Second)
	options.DeallocateTime = cmp.Or(options.DeallocateTime, 40*time.Second)
	options.StartTime = cmp.Or(options.StartTime, 10*time.Second)
	s := &Sim{
		resourceGroup:  cmp.Or(options.ResourceGroup, ResourceGroup),
		serial:         options.FirstSerial,
		options:        options,
		sets:           map[string]*scaleSet{},
		operations:     map[string]*operation{},
		faultsReplaced: make(chan struct{}),
		calls:          map[string]int{},
		buckets:        map[bucketKey]*bucket{},
		throttled:      map[string]time.Time{},
		denied:         map[string]bool{},
	}
	s.mux = s.routes()
	if options.FullSize {
		s.ballast = ballast()
	}
	return s
}

// Options are its readings of Azure's behaviour.
func (s *Sim) Options() Options { return s.options }

// ResourceGroup is the one that it simulates.
func (s *Sim) ResourceGroup() string { return s.resourceGroup }

// HasOperation reports whether it has started the operation with that ID.
func (s *Sim) HasOperation(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.operations[id] != nil
}

// AddGroup implements sim.Cloud.
func (s *Sim) AddGroup(spec sim.GroupSpec) {
	tags := map[string]string{
		DiscoveryTag: "true",
		"min":        strconv.Itoa(spec.Min),
		"max":        strconv.Itoa(spec.Max),
	}
	if spec.Undiscovered {
		delete(tags, DiscoveryTag)
	}
	if spec.Parks {
		tags["scaleshim-scale-down-mode"] = "Deallocate"
	}
	escape := strings.NewReplacer("_", "~2", "/", "_")
	for key, value := range spec.Labels {
		tags["k8s.io_cluster-autoscaler_node-template_label_"+escape.Replace(key)] = value
	}
	for key, value := range spec.Options {
		tags["k8s.io_cluster-autoscaler_node-template_autoscaling-options_"+key] = value
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sets[strings.ToLower(spec.Name)] != nil {
		panic(fmt.Sprintf("armsim: scale set %q was added twice", spec.Name))
	}
	now := time.Now()
	set := &scaleSet{
		sim: s, name: spec.Name, uniqueID: s.newID(), flexible: s.options.Flexible,
		model:    Model{Size: "Standard_D2s_v5", DiskGB: 128, DiskType: "Premium_LRS", Tags: tags},
		created:  now.Add(-24 * time.Hour),
		capacity: spec.Running, version: 1, launch: spec.Launch,
	}
	for range spec.Running {
		set.addVM(set.created).readyAt = time.Time{}
	}
	if spec.Desired > spec.Running {
		set.resize(now, spec.Desired, sim.Reclaimed)
	}
	s.sets[strings.ToLower(spec.Name)] = set
	s.order = append(s.order, set)
}

// SetLaunch implements sim.Cloud. It also revives silent launches and starts.
func (s *Sim) SetLaunch(group string, launch sim.Launch) {
	s.withSet(group, func(set *scaleSet, now time.Time) {
		set.launch = launch
		for i := range set.pending {
			set.pending[i] = now.Add(launch.Delay)
		}
		set.retryStarts(now)
		if set.revive(now); len(set.pending) > 0 && set.running == nil {
			set.begin(now)
		}
	})
}

// SetDesired implements sim.Cloud.
func (s *Sim) SetDesired(group string, size int) {
	s.withSet(group, func(set *scaleSet, now time.Time) { set.resize(now, size, sim.Reclaimed) })
}

// Evict implements sim.Cloud, under the Delete policy. It leaves the ETag as it
// is, since Azure does not promise otherwise.
func (s *Sim) Evict(providerID string) {
	s.withVM(providerID, func(set *scaleSet, v *vm, now time.Time) {
		if v.counts() {
			set.capacity = max(set.capacity-1, 0)
		}
		v.end, v.ended, v.goneAt = sim.Reclaimed, now, now
	})
}

// Surge implements sim.Cloud, as a rolling upgrade with maxSurge.
func (s *Sim) Surge(group string, lasts time.Duration) {
	s.withSet(group, func(set *scaleSet, now time.Time) {
		set.maxSurge = true
		set.version++
		for _, v := range set.counted() {
			v.surplusUntil = now.Add(lasts)
			set.addVM(now)
		}
	})
}

// RaceNextShrink implements sim.Cloud. The launch leaves the ETag as it is, and
// the write picks its victim at once.
func (s *Sim) RaceNextShrink(group string) {
	s.withSet(group, func(set *scaleSet, _ time.Time) { set.race = true })
}

// SetFaults implements sim.Cloud. Azure's reads follow its writes, so StaleBy
// has no effect. The token endpoint knows no faults.
func (s *Sim) SetFaults(faults sim.Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = faults
	close(s.faultsReplaced)
	s.faultsReplaced = make(chan struct{})
}

// State implements sim.Cloud.
func (s *Sim) State(group string) (state sim.State) {
	s.withSet(group, func(set *scaleSet, _ time.Time) {
		state = sim.State{Desired: set.capacity, Writes: append([]sim.Write(nil), set.writes...)}
		for _, v := range set.history {
			state.Machines = append(state.Machines, sim.Machine{
				ProviderID: v.providerID, Launched: v.created, Failed: v.neverRan,
				End: v.end, Ended: v.ended, Decrements: v.decrements,
				NodeName: strings.ToLower(v.computerName), Off: v.off(), Deallocated: v.power == deallocated,
				Parks: slices.Clone(v.parks), Starts: slices.Clone(v.starts),
			})
		}
	})
	return state
}

// Calls implements sim.Cloud. The operations are ListScaleSets, GetScaleSet, GetScaleSetView,
// ListScaleSetVMs, ListVMs, GetOperation, ListSKUs, UpdateScaleSet,
// DeleteInstances, DeallocateInstances and StartInstances.
func (s *Sim) Calls() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.calls)
}

// withSet runs a control on a set that has caught up with the clock.
func (s *Sim) withSet(name string, control func(*scaleSet, time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	set := s.sets[strings.ToLower(name)]
	if set == nil {
		panic(fmt.Sprintf("armsim: no scale set %q", name))
	}
	now := time.Now()
	set.advance(now)
	control(set, now)
}

// withVM runs a control on a VM, unless it has gone or is going.
func (s *Sim) withVM(providerID string, control func(*scaleSet, *vm, time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, set := range s.order {
		set.advance(now)
		for _, v := range set.vms {
			if v.end == sim.Alive && strings.EqualFold(v.providerID, providerID) {
				control(set, v, now)
				return
			}
		}
	}
}

func (s *Sim) newID() string {
	s.serial++
	return fmt.Sprintf("%08x-0000-4000-8000-%012x", s.serial, s.serial)
}
