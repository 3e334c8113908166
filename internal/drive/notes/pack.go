package notes

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/custody"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

const (
	// capacity is what a ConfigMap holds, less a little for the version and the owner.
	capacity = 1<<20 - 1<<10
	// room is how much of that new flags, failures and templates may fill. The rest is for notes that
	// grow without a new flag, since clearing flags has to be noted first too.
	room = 900 << 10
)

// packing is the next content of the store, as it is put together.
type packing struct {
	data map[string]string
	size int
	// crowdedOut are the groups whose latest note did not fit, and dropped counts the failures and
	// templates that did not.
	crowdedOut []string
	dropped    int
}

func sizeOf(data map[string]string) (size int) {
	for key, value := range data {
		size += len(key) + len(value)
	}
	return size
}

func (p *packing) remove(key string) {
	if old, found := p.data[key]; found {
		p.size -= len(key) + len(old)
		delete(p.data, key)
	}
}

// put sets a key, or removes it for an empty value. It changes nothing if that would pass the limit.
func (p *packing) put(key, value string, limit int) (fits bool) {
	if value == "" {
		p.remove(key)
		return true
	}
	growth := len(key) + len(value)
	if old, found := p.data[key]; found {
		growth = len(value) - len(old)
	}
	if growth > 0 && p.size+growth > limit {
		return false
	}
	p.data[key] = value
	p.size += growth
	return true
}

// pack works out what the store should hold. Flags that it has are never dropped. Then come new
// flags and promises, then failures, and then templates. It needs k.mu.
func (k *Keeper) pack(now time.Time) packing {
	p := packing{data: make(map[string]string, len(k.shelf.Data))}
	maps.Copy(p.data, k.shelf.Data)
	p.size = sizeOf(p.data)
	templates := make(map[string]string)
	for key := range k.shelf.learned {
		templates[key] = p.data[key]
		p.remove(key)
	}
	var books []*Book
	for _, group := range slices.Sorted(maps.Keys(k.books)) {
		b := k.books[group]
		if b.learned.unsaved {
			templates[b.names.learned] = encodeLearned(group, b.learned.content)
		}
		if b.standing == ours {
			books = append(books, b)
		}
	}
	if !k.config.ReadOnly {
		p.dropLapsed(now, k.shelf)
		p.addNotes(books, k.shelf)
	}
	for _, key := range slices.Sorted(maps.Keys(templates)) {
		if !p.put(key, templates[key], room) {
			p.dropped++
		}
	}
	return p
}

// dropLapsed removes notes that nobody has renewed, and that hold no flag. The note of a group that
// is served is put back afterwards.
func (p *packing) dropLapsed(now time.Time, stored shelf) {
	for key, note := range stored.notes {
		if note.err == nil && len(note.Note.Flags) == 0 && now.Sub(note.Saved) > timers.Shown {
			p.remove(key)
		}
	}
}

func (p *packing) addNotes(books []*Book, stored shelf) {
	keys := make(map[*Book]string, len(books))
	needed := 0
	for _, b := range books {
		free := stored.freeKeys(b.names)
		if len(free) == 0 {
			p.crowdedOut = append(p.crowdedOut, b.group)
			continue
		}
		keys[b] = free[0]
		for _, key := range free {
			p.remove(key)
		}
		needed += len(free[0]) + len(b.encoded)
	}
	books = slices.DeleteFunc(books, func(b *Book) bool { return keys[b] == "" })
	if p.size+needed > room {
		books = p.addBareNotes(books, keys, stored)
	}
	for _, b := range books {
		if !p.put(keys[b], b.encoded, room) {
			p.dropped++
		}
	}
}

// addBareNotes is for when room is short. It leaves the failures out, and returns the books whose
// latest note has fitted.
func (p *packing) addBareNotes(books []*Book, keys map[*Book]string, stored shelf) (fitted []*Book) {
	bare := func(r record) string {
		r.Failure = nil
		return r.encode()
	}
	// Each group starts with the smaller of its two notes, so that all of them fit.
	for _, b := range books {
		least := bare(stored.note(b.names))
		if own := bare(b.own); len(own) <= len(least) {
			least = own
		}
		p.put(keys[b], least, capacity)
	}
	for _, b := range books {
		limit := capacity
		if custody.AddsFlags(b.own.Note, stored.note(b.names).Note) {
			limit = room
		}
		if p.put(keys[b], bare(b.own), limit) {
			fitted = append(fitted, b)
		} else {
			p.crowdedOut = append(p.crowdedOut, b.group)
		}
	}
	return fitted
}

// sign names the format, and the owner if there is one.
func (p *packing) sign(owner string) {
	p.data[versionKey] = strconv.Itoa(version)
	if owner != "" {
		p.data[ownerKey] = owner
	}
}
