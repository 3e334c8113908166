package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// maxStoreBytes is the API server's limit on a ConfigMap's values.
const maxStoreBytes = 1 << 20

var errNoAnswer = errors.New("the API server does not answer")

// Store is a ConfigMap in an API server. The zero value has none yet.
type Store struct {
	mu       sync.Mutex
	data     map[string]string
	revision int
	writes   int
}

// Data returns a copy of what it holds.
func (s *Store) Data() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.data)
}

// Writes counts the attempts of clients to write it.
func (s *Store) Writes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writes
}

// Edit changes it as an operator would.
func (s *Store) Edit(edit func(data map[string]string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	data := make(map[string]string)
	maps.Copy(data, s.data)
	edit(data)
	s.data = data
	s.revision++
}

func (s *Store) document() cloud.Document {
	if s.data == nil {
		return cloud.Document{}
	}
	return cloud.Document{Version: strconv.Itoa(s.revision), Data: s.data}
}

func (s *Store) put(document cloud.Document) (version string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes++
	size := 0
	for _, value := range document.Data {
		size += len(value)
	}
	switch {
	case document.Version != s.document().Version:
		return "", cloud.ErrConflict
	case size > maxStoreBytes:
		return "", fmt.Errorf("%w: %d bytes are too many", cloud.ErrDenied, size)
	}
	s.data = maps.Clone(document.Data)
	s.revision++
	return s.document().Version, nil
}

// StoreFaults are what is wrong between one client and the API server.
type StoreFaults struct {
	// Away fails each call at once, and Hang at its deadline.
	Away, Hang bool
	// RefuseAll and RefuseWrites are missing permissions.
	RefuseAll, RefuseWrites bool
	// LoseReplies lets writes take effect, and then fails them.
	LoseReplies bool
	// Latency passes before a call takes effect.
	Latency time.Duration
}

// StoreClient is one sidecar's cloud.Store.
type StoreClient struct {
	store *Store

	mu     sync.Mutex
	faults StoreFaults
}

// Client returns one without faults.
func (s *Store) Client() *StoreClient { return &StoreClient{store: s} }

// SetFaults applies to calls that have not taken effect yet.
func (c *StoreClient) SetFaults(faults StoreFaults) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = faults
}

func (c *StoreClient) currentFaults() StoreFaults {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.faults
}

func (c *StoreClient) String() string { return "the simulated ConfigMap" }

func (c *StoreClient) reach(ctx context.Context) (StoreFaults, error) {
	if err := wait.Sleep(ctx, c.currentFaults().Latency); err != nil {
		return StoreFaults{}, err
	}
	faults := c.currentFaults()
	switch {
	case faults.Hang:
		<-ctx.Done()
		return faults, ctx.Err()
	case faults.Away:
		return faults, errNoAnswer
	case faults.RefuseAll:
		return faults, cloud.ErrDenied
	}
	return faults, nil
}

// Get implements cloud.Store.
func (c *StoreClient) Get(ctx context.Context) (cloud.Document, error) {
	if _, err := c.reach(ctx); err != nil {
		return cloud.Document{}, err
	}
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	return c.store.document(), nil
}

// Put implements cloud.Store.
func (c *StoreClient) Put(ctx context.Context, document cloud.Document) (version string, err error) {
	faults, err := c.reach(ctx)
	switch {
	case err != nil:
		return "", err
	case faults.RefuseWrites:
		return "", cloud.ErrDenied
	}
	version, err = c.store.put(document)
	if faults.LoseReplies {
		return "", errNoAnswer
	}
	return version, err
}
