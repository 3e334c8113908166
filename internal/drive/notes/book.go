package notes

import (
	"cmp"
	"errors"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/custody"
	"github.com/scaleshim/scaleshim/internal/core/failing"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

var errNoFreeName = errors.New("both of the group's names hold notes that cannot be read")

// Book is one group's part of a Keeper.
type Book struct {
	keeper *Keeper
	group  string
	names  names
	// writing keeps the writes of files in order. It is taken before the Keeper's lock.
	writing sync.Mutex

	// The Keeper's lock guards the rest. own is what the group last Put, and encoded its form in the store.
	own     record
	encoded string
	learned learned
	// offered are the promised deletes as of our last write to the store, which may have landed without a reply.
	offered []supply.Identity

	// fromFile is what an earlier process left on this machine, until it is handed over or outdated.
	// fileIsSpent then says that the next Put has to replace it.
	fromFile    *record
	fileIsSpent bool
	// fileErrs are why the group's files could not be read, and writeErr why one could not be written.
	fileErrs [2]error
	writeErr error

	// hasNews says that Take has something to look at, and lost that it has to report the loss of the store.
	// unsharedAtLoss becomes Legacy.Unshared in that report.
	hasNews, lost  bool
	unsharedAtLoss []string
	standing       standing
	promises       promises
	// tenure counts the times that the note has become untouched. takenIn is its value at the last Take.
	tenure, takenIn int
}

// standing is how far the group has come in taking over its note in the store.
type standing uint8

const (
	// untouched notes are someone else's, and are kept as they are.
	untouched standing = iota
	// handed notes have been given to the group, which has not Put its own yet.
	handed
	// ours are replaced by what the group Puts.
	ours
)

// Legacy is what other processes have left for a group.
type Legacy struct {
	// Lost says that another sidecar has taken the group's note, and will finish what is in it.
	Lost bool
	// Unshared are the keys of the machines whose promised deletes that sidecar cannot know of.
	Unshared []string
	// Note is for the group to finish.
	Note     supply.Note
	Failures failing.Summary
}

// Open reads a group's files. It takes the place of any earlier Book of the group.
func (k *Keeper) Open(group string) *Book {
	b := &Book{keeper: k, group: group, names: namesOf(k.config.Cloud, group), hasNews: !k.config.ReadOnly}
	b.learned.content = k.folder.readLearned(b.names.learned)
	if !k.config.ReadOnly {
		var files [2]slot
		for i, name := range b.names.notes {
			files[i] = k.folder.readNote(name)
			b.fileErrs[i] = files[i].err
		}
		if r := newest(files); r.Version != 0 {
			b.fromFile = &r
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.books[group] = b
	return b
}

// Close leaves the group's note as it is, for whoever serves the group next.
func (b *Book) Close() {
	k := b.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.books[b.group] == b {
		delete(k.books, b.group)
	}
}

// Take returns what has been left for the group since the last call, if anything may have. The
// caller has to act on it, and then Put, before it calls again.
func (b *Book) Take(now time.Time) (legacy Legacy, found bool) {
	k := b.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	if !b.hasNews || (k.sharesNotes() && !k.custody.IsKnown()) {
		return Legacy{}, false
	}
	legacy.Lost = b.lost
	legacy.Unshared = b.unsharedAtLoss
	b.hasNews = false
	b.lost = false
	b.unsharedAtLoss = nil
	b.takenIn = b.tenure
	b.promises.going = nil

	stored := k.shelf.note(b.names)
	mayTakeStored := k.custody.Owns() || stored.Note.IsEmpty()
	switch {
	case b.fileIsCurrent(stored):
		// A file is written before the store is, so it has all that we saved there.
		legacy.Note = b.fromFile.note(now)
		legacy.Failures = b.fromFile.failures(now)
		b.dropFile()
		if !k.filesAreStale && mayTakeStored {
			b.standing = handed
		}
	case !k.sharesNotes() || b.standing != untouched:
	case mayTakeStored:
		legacy.Note = custody.Succeed(now, b.promises.keepable(now, stored))
		legacy.Failures = stored.failures(now)
		b.standing = handed
	default:
		note := stored.note(now)
		b.promises.going = slices.Concat(note.Removing, note.Parking)
		legacy.Failures = stored.failures(now)
	}
	if k.custody.Owns() {
		b.dropFile()
		b.promises.shown = nil
	}
	return legacy, true
}

// fileIsCurrent reports whether there is a file that no other sidecar has outdated. It needs the Keeper's lock.
func (b *Book) fileIsCurrent(stored record) bool {
	k := b.keeper
	if b.fromFile == nil {
		return false
	}
	return !k.sharesNotes() || (!k.filesAreStale && !stored.Saved.After(b.fromFile.Saved))
}

// dropFile has the earlier process's file replaced, even if the group has nothing to tell. It needs the Keeper's lock.
func (b *Book) dropFile() {
	b.fileIsSpent = b.fileIsSpent || b.fromFile != nil
	b.fromFile = nil
}

// Superseded reports whether the group has to leave flags and sizes to another sidecar.
func (b *Book) Superseded() bool {
	k := b.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.sharesNotes() && (k.custody.Superseded() || b.standing == untouched)
}

// Put takes the group's state, and reports whether it has changed. If so, WriteFile should follow.
// It does not wait for the store.
func (b *Book) Put(now time.Time, note supply.Note, failures failing.Summary) (changed bool) {
	k := b.keeper
	if k.config.ReadOnly {
		return false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	next := record{Version: version, Group: b.group, Saved: now, Note: note, Failure: failureOf(failures)}
	if len(note.Removing)+len(note.Parking) > 0 {
		next.Promised = cmp.Or(b.own.Promised, now)
	}
	changed = !reflect.DeepEqual(next.Note, b.own.Note) || !reflect.DeepEqual(next.Failure, b.own.Failure)
	if changed {
		b.own = next
		b.encoded = next.encode()
	}
	if changed || b.standing == handed {
		k.wake.Send()
	}
	if b.standing == handed {
		b.standing = ours
	}
	changed = changed || b.fileIsSpent
	b.fileIsSpent = false
	return changed
}

// WriteFile saves what was last Put. A failure becomes a finding, and stops no write to the cloud:
// flags that are left behind harm no machine.
func (b *Book) WriteFile() {
	k := b.keeper
	b.writing.Lock()
	defer b.writing.Unlock()
	k.mu.Lock()
	own, fileErrs := b.own, b.fileErrs
	// The file may yet be needed, should the store refuse us.
	keepsOldFile := b.fromFile != nil && !custody.HasWork(own.Note)
	if b.fromFile != nil {
		// The next process would take this file for all that there is, and never clear those flags.
		own.Note = custody.WithFlagsOf(own.Note, b.fromFile.Note)
	}
	k.mu.Unlock()
	if keepsOldFile {
		return
	}
	own.Process = os.Getpid()
	content := own.encode()
	var err error
	for i, name := range b.names.notes {
		if fileErrs[i] == nil && err == nil {
			err = k.folder.write(name, content)
			content = "" // The spare is not needed.
		}
	}
	if content != "" {
		err = errNoFreeName
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	b.writeErr = err
}

// Findings are about the group's files.
func (b *Book) Findings() (findings []cloud.Finding) {
	k := b.keeper
	k.mu.Lock()
	fileErrs, writeErr, sharesNotes := b.fileErrs, b.writeErr, k.sharesNotes()
	k.mu.Unlock()
	for i, err := range fileErrs {
		if err == nil {
			continue
		}
		path := k.folder.path(b.names.notes[i])
		if _, statErr := os.Lstat(path); !errors.Is(statErr, os.ErrNotExist) {
			findings = append(findings, unreadableFinding(path, err))
		}
	}
	if writeErr != nil && !sharesNotes {
		findings = append(findings, cloud.Finding{
			Severity: cloud.Warning,
			Problem:  "the group's state file is not usable, so a crash could leave protection flags set: " + text.Brief(writeErr),
			Remedy:   "put --address's socket on a writable volume, or point XDG_STATE_HOME at one",
		})
	}
	return findings
}
