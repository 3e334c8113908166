// Package notes keeps what each group leaves for the next process: its supply.Note, its last
// failure, and what its template has learned.
//
// They go to files at once, for a restarted container. With a cloud.Store they also go there, in the
// background, for the next pod. Package custody says which sidecar may write the store. Neither
// place ever loses a note that this version cannot read.
package notes

import (
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/custody"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// Config is what a Keeper works with.
type Config struct {
	// Cloud is part of each name, so that two clouds can share a folder.
	Cloud string
	// Folder may be empty, and Store nil.
	Folder string
	Store  cloud.Store
	// ReadOnly keeps only what templates learn, and never takes the store from its owner.
	ReadOnly bool
	// Changed is told when a Book may have something to Take, or the findings may differ. It is
	// called with no lock held, and may be nil.
	Changed func()
	// Now is for a caller of Sync that has its own clock. It may be nil.
	Now func() time.Time
}

// Keeper is safe for concurrent use. It calls nothing while it holds its lock.
type Keeper struct {
	config Config
	folder folder
	// name is ours as the store's owner.
	name     string
	wake     wait.Signal
	schedule schedule

	mu      sync.Mutex
	books   map[string]*Book
	custody custody.Custody
	shelf   shelf
	health  health
	// filesAreStale says that another sidecar has owned the store since our files were written.
	filesAreStale bool
	// actedAlone says that the store has refused us since we last wrote it. We may then have flags
	// that no successor knows of.
	actedAlone bool
	// called is closed when the next call to the store ends.
	called chan struct{}
}

// New calls nothing. A Keeper with a Store needs Run.
func New(config Config) *Keeper {
	if config.Changed == nil {
		config.Changed = func() {}
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	k := &Keeper{
		config: config, folder: folder(config.Folder), wake: wait.NewSignal(),
		books: make(map[string]*Book), called: make(chan struct{}),
	}
	k.name = newName()
	if config.Store != nil && !config.ReadOnly {
		k.name = k.folder.ownName()
	}
	k.custody = custody.New(k.name)
	return k
}

func (k *Keeper) now() time.Time { return k.config.Now() }

// sharesNotes reports whether the store decides who acts. Otherwise the files serve alone. It needs k.mu.
func (k *Keeper) sharesNotes() bool {
	return k.config.Store != nil && !k.config.ReadOnly && k.health.refusal() == nil
}

// Looped says that an autoscaler has begun a loop on this process.
func (k *Keeper) Looped(now time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.custody.Looped(now)
	if !k.custody.Owns() {
		k.wake.Send()
	}
}

// Tried reports whether the first read of the store has ended, or there is none to wait for.
func (k *Keeper) Tried() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.config.Store == nil || k.health.tried
}

// Unopened returns the groups that have no Book, and work for this process to finish.
func (k *Keeper) Unopened() (groups []string) {
	if k.config.ReadOnly {
		return nil
	}
	files := k.folder.allNotes()
	k.mu.Lock()
	defer k.mu.Unlock()
	var records []record
	if !k.sharesNotes() || !k.filesAreStale {
		records = files
	}
	if k.custody.Owns() {
		records = append(records, k.shelf.records()...)
	}
	for _, r := range records {
		if k.books[r.Group] == nil && custody.HasWork(r.note(k.now())) {
			groups = append(groups, r.Group)
		}
	}
	return groups
}
