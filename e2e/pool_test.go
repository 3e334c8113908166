package e2e

import (
	"cmp"
	"os"
	"strconv"
	"sync"
	"testing"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
)

// pool runs subtests side by side, and hands each control plane on to the next.
// They mostly wait, so -parallel, which follows the CPUs, would allow too few.
type pool struct {
	t *testing.T
	// idle has a nil for each cluster that no subtest has needed yet.
	idle    chan *cluster.Cluster
	running sync.WaitGroup
	// starting makes control planes start in turn. Starting is most of their cost,
	// and would starve the subtests that are under way.
	starting sync.Mutex
}

func newPool(t *testing.T) *pool {
	size, err := strconv.Atoi(cmp.Or(os.Getenv("E2E_CLUSTERS"), "6"))
	if err != nil || size < 1 {
		t.Fatalf("E2E_CLUSTERS is %q, want a number above zero", os.Getenv("E2E_CLUSTERS"))
	}
	p := &pool{t: t, idle: make(chan *cluster.Cluster, size)}
	for range size {
		p.idle <- nil
	}
	return p
}

// run starts a subtest as soon as there is room for it.
func (p *pool) run(name string, test func(*testing.T, *cluster.Cluster)) {
	c := <-p.idle
	p.running.Go(func() {
		defer func() { p.idle <- c }()
		p.t.Run(name, func(t *testing.T) {
			if c == nil {
				c = p.start(t)
			}
			test(t, c)
		})
	})
}

func (p *pool) start(t *testing.T) *cluster.Cluster {
	p.starting.Lock()
	defer p.starting.Unlock()
	return cluster.Start(outliving{TB: t, owner: p.t})
}

func (p *pool) wait() { p.running.Wait() }

// outliving fails a subtest, but keeps what it starts until the owner ends.
type outliving struct {
	testing.TB
	owner *testing.T
}

func (o outliving) Cleanup(f func()) { o.owner.Cleanup(f) }
func (o outliving) TempDir() string  { return o.owner.TempDir() }
