package report

import (
	"cmp"
	"crypto/rand"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
)

const (
	// historyBytes holds a few thousand entries.
	historyBytes = 1 << 20
	// historyPage is the most entries in one answer.
	historyPage = 500
	// entryOverhead stands for what an entry's pointers lead to, besides text.
	entryOverhead = 96
)

// Cursor is a place in the order in which entries were added. That is not the order of
// their times, since the cloud's record comes late.
type Cursor struct {
	// Process differs after a restart, and Serial then means nothing.
	Process string
	Serial  uint64
}

// HistoryQuery chooses entries. Its zero value chooses all.
type HistoryQuery struct {
	Group string
	Since time.Time
	After Cursor
}

// Entry is an event in the history.
type Entry struct {
	news.Event
	// serial orders the entries as they were added.
	serial uint64
}

// HistoryPage answers a HistoryQuery.
type HistoryPage struct {
	// Entries are in the order of their times.
	Entries []*Entry
	// Next follows them, and More says that there are entries after it already.
	Next Cursor
	More bool
	// DroppedUntil is the time of the newest entry that the query would have matched, had
	// there been room to keep it.
	DroppedUntil time.Time
}

// history keeps the latest entries. The group that has the most makes room, so that one
// noisy group cannot push out the night of the others.
type history struct {
	process string

	mu     sync.Mutex
	groups map[string]*groupHistory
	bytes  int
	serial uint64
}

type groupHistory struct {
	// entries are oldest first.
	entries      []*Entry
	bytes        int
	droppedUntil time.Time
}

func newHistory() *history {
	return &history{process: rand.Text(), groups: make(map[string]*groupHistory)}
}

func (e *Entry) size() int {
	n := int(unsafe.Sizeof(*e)) + entryOverhead + len(e.Machine) + len(e.Reason) + len(e.Finding.Problem)
	if e.Failure != nil {
		n += len(e.Failure.Message) + len(e.Failure.ID)
	}
	if e.Err != nil {
		n += len(e.Err.Error())
	}
	return n
}

// add follows the stream of events.
func (h *history) add(event news.Event) {
	if category, _ := Describe(event); category == "" || event.Repeat {
		return
	}
	entry := &Entry{Event: event}
	h.mu.Lock()
	defer h.mu.Unlock()
	g := h.groups[entry.Group]
	if g == nil {
		g = &groupHistory{}
		h.groups[entry.Group] = g
	}
	h.serial++
	entry.serial = h.serial
	i, _ := slices.BinarySearchFunc(g.entries, entry, byTime)
	g.entries = slices.Insert(g.entries, i, entry)
	g.bytes, h.bytes = g.bytes+entry.size(), h.bytes+entry.size()
	for h.bytes > historyBytes {
		h.dropOne()
	}
}

func byTime(a, b *Entry) int { return cmp.Or(a.At.Compare(b.At), bySerial(a, b)) }

func bySerial(a, b *Entry) int { return cmp.Compare(a.serial, b.serial) }

func (h *history) dropOne() {
	var largest *groupHistory
	for _, g := range h.groups {
		if largest == nil || g.bytes > largest.bytes {
			largest = g
		}
	}
	oldest := largest.entries[0]
	largest.entries, largest.droppedUntil = slices.Delete(largest.entries, 0, 1), clock.Later(largest.droppedUntil, oldest.At)
	largest.bytes, h.bytes = largest.bytes-oldest.size(), h.bytes-oldest.size()
	if len(largest.entries) == 0 {
		delete(h.groups, oldest.Group)
	}
}

// page also reports whether the group, if one is named, has any entry.
func (h *history) page(q HistoryQuery) (page HistoryPage, known bool) {
	if q.After.Process != h.process {
		q.After.Serial = 0
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, g := range h.groups {
		if q.Group != "" && id != q.Group {
			continue
		}
		if !g.droppedUntil.Before(q.Since) {
			page.DroppedUntil = clock.Later(page.DroppedUntil, g.droppedUntil)
		}
		for _, entry := range g.entries {
			if entry.serial > q.After.Serial && !entry.At.Before(q.Since) {
				page.Entries = append(page.Entries, entry)
			}
		}
	}
	page.Next = Cursor{h.process, h.serial}
	page.More = len(page.Entries) > historyPage
	if page.More {
		slices.SortFunc(page.Entries, bySerial)
		page.Entries = page.Entries[:historyPage]
		page.Next.Serial = page.Entries[historyPage-1].serial
	}
	slices.SortFunc(page.Entries, byTime)
	return page, q.Group == "" || h.groups[q.Group] != nil
}
