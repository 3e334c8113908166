package placeholder

import (
	"time"

	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/core/supply"
)

// MaxSlots is the most placeholders that one group lists. It is the size of the
// largest supported Kubernetes cluster, and keeps a listing inside a gRPC reply.
const MaxSlots = 5000

// Config holds what does not change in the life of a View.
type Config struct {
	// Group is the group's ID.
	Group string
	// Epoch goes into placeholder IDs. It must differ from that of every earlier
	// view of the group, and hold no slash.
	Epoch string
	// RegistrationTimeout, if set, shortens the wait for capacity to register.
	RegistrationTimeout time.Duration
	// PartialFillWait is the longest that an error waits for booting machines.
	PartialFillWait time.Duration
	// StaleFor is that of the backend's cloud.Traits.
	StaleFor time.Duration
	// ReadOnly says that nobody will name Nodes, so a machine that runs is not taken to be booting.
	ReadOnly bool
	// Watched says that there is a view of the cluster, so that LookAtNode and LookAtNodes will be called.
	// Otherwise a Node is usable as soon as it registers.
	Watched bool
}

// View is one group as callers are shown it. It is not safe for concurrent use.
type View struct {
	config Config
	// supply is the last that Sync was given, without its members.
	supply supply.Supply

	// members are the machines of that supply, in its order. live of them count toward the target.
	members []*machine
	live    int
	// machines holds those and the recently gone, by supply.Key.
	machines map[string]*machine
	// joinedAt is when a young machine last registered.
	joinedAt time.Time

	// slots are the placeholders, oldest first. After a Sync, supply.Missing of them are open.
	slots []*slot
	// issued counts the placeholder IDs handed out.
	issued uint64
	// movedAt is when capacity was last asked for, or last arrived.
	movedAt time.Time

	outline     outline
	options     nodetemplate.Options
	window      optionsWindow
	ownership   ownership
	owedBackoff owedBackoff
	overlooked  overlooked
	events      []news.Event
}

// New returns the view of a group that has not been read yet.
func New(config Config) *View {
	return &View{config: config, machines: make(map[string]*machine)}
}

func (v *View) emit(event news.Event) { v.events = append(v.events, event) }

// Take returns what has happened since it was last called.
func (v *View) Take() (events []news.Event) {
	events = v.events
	v.events = nil
	return events
}

func count[T any](items []T, match func(T) bool) int {
	n := 0
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}
