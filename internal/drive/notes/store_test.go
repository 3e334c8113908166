package notes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/custody"
	"github.com/scaleshim/scaleshim/internal/core/failing"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/sim"
)

// sidecar is a Keeper with one open group, which does with its legacy what a driver would.
type sidecar struct {
	*Keeper
	client *sim.StoreClient
	book   *Book
	kill   func()

	mu   sync.Mutex
	note supply.Note
}

func start(t *testing.T, store *sim.Store, config Config, faults sim.StoreFaults) *sidecar {
	s := &sidecar{client: store.Client()}
	s.client.SetFaults(faults)
	config.Cloud, config.Store = "aws", s.client
	config.Changed = func() { s.change(func(*supply.Note) {}) }
	s.Keeper = New(config)
	s.book = s.Open(group)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	s.kill = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(s.kill)
	synctest.Wait()
	return s
}

func (s *sidecar) change(edit func(*supply.Note)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if legacy, found := s.book.Take(time.Now()); found {
		if legacy.Lost || !legacy.Note.IsEmpty() {
			s.note = legacy.Note
		}
	}
	edit(&s.note)
	put(s.book, s.note, failing.Summary{})
}

func (s *sidecar) held() supply.Note {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.note
}

// flag returns nil if the flags may be set.
func (s *sidecar) flag(machines ...string) error {
	s.change(func(note *supply.Note) { note.Flags = machines })
	ctx, cancel := context.WithTimeout(context.Background(), timers.UrgentRetry)
	defer cancel()
	return s.book.Permit(supply.Note{Flags: machines}).Await(ctx)
}

func (s *sidecar) loop() {
	time.Sleep(time.Second)
	s.Looped(time.Now())
	time.Sleep(time.Second)
}

func (s *sidecar) findings() []cloud.Finding {
	status, _ := s.Status(func(id string) bool { return id == "gone" })
	return status.Findings
}

func (s *sidecar) wantFlags(t *testing.T, want ...string) {
	t.Helper()
	if note := s.held(); !slices.Equal(note.Flags, want) {
		t.Errorf("it holds the flags %v, want %v", note.Flags, want)
	}
}

func withStore(t *testing.T, test func(*testing.T, *sim.Store)) {
	synctest.Test(t, func(t *testing.T) { test(t, &sim.Store{}) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnIdleSidecarWritesNothing(t *testing.T) {
	withStore(t, func(t *testing.T, store *sim.Store) {
		leader := start(t, store, Config{}, sim.StoreFaults{})
		start(t, store, Config{}, sim.StoreFaults{})
		idle := func() {
			before := store.Writes()
			for range 100 {
				leader.loop()
			}
			if after := store.Writes(); after != before {
				t.Errorf("it wrote %d times", after-before)
			}
		}
		idle()
		must(t, leader.flag("a"))
		idle()
	})
}

func TestTheNotesGoToTheSidecarWhoseAutoscalerLoops(t *testing.T) {
	withStore(t, func(t *testing.T, store *sim.Store) {
		old, standby := start(t, store, Config{}, sim.StoreFaults{}), start(t, store, Config{}, sim.StoreFaults{})
		old.loop()
		old.change(func(note *supply.Note) { note.Removing = []supply.Identity{{Key: "b"}} })
		must(t, old.flag("a"))
		time.Sleep(custody.ReadEvery)
		standby.wantFlags(t)
		if !standby.book.IsGoing("b") || !standby.book.Superseded() || standby.book.Permit(supply.Note{}).Check() == nil {
			t.Error("the standby may act, or does not know of the delete")
		}

		// The old sidecar is cut off, and its autoscaler has looped within the minute.
		old.client.SetFaults(sim.StoreFaults{Hang: true})
		tookOver := time.Now()
		standby.loop()
		standby.wantFlags(t, "a")
		if note := standby.held(); len(note.Removing) != 1 || note.HoldUntil.Before(tookOver.Add(custody.Trust+timers.Aftermath)) {
			t.Errorf("the successor took %+v", note)
		}
		time.Sleep(custody.Trust)
		if err := old.book.Permit(supply.Note{Flags: []string{"a"}}).Check(); !errors.Is(err, cloud.ErrUnreachable) {
			t.Errorf("the old sidecar may still lower: %v", err)
		}
		old.client.SetFaults(sim.StoreFaults{})
		time.Sleep(3 * custody.Trust)
		old.wantFlags(t)
		if !old.book.Superseded() || standby.book.Superseded() {
			t.Errorf("the owner is %s, and the successor is %s", store.Data()[ownerKey], standby.name)
		}
	})
}

func TestACallThatWaitedThroughAnothersTenureIsNotSent(t *testing.T) {
	withStore(t, func(t *testing.T, store *sim.Store) {
		first, second := start(t, store, Config{}, sim.StoreFaults{}), start(t, store, Config{}, sim.StoreFaults{})
		must(t, first.flag("a"))
		permit := first.book.Permit(first.held())
		for _, s := range []*sidecar{second, first} {
			time.Sleep(custody.ReadEvery)
			s.loop()
		}
		if old, fresh := permit.Check(), first.book.Permit(first.held()).Check(); old == nil || fresh != nil {
			t.Errorf("the old call gets %v, and a new one %v", old, fresh)
		}
	})
}

func TestOfTwoThatCreateItAtOnceOnlyOneMayFlag(t *testing.T) {
	withStore(t, func(t *testing.T, store *sim.Store) {
		slow := sim.StoreFaults{Latency: 100 * time.Millisecond}
		a, b := start(t, store, Config{}, slow), start(t, store, Config{}, slow)
		time.Sleep(time.Second)
		results := make(chan error)
		go func() { results <- a.flag("a") }()
		go func() { results <- b.flag("b") }()
		if first, second := <-results, <-results; (first == nil) == (second == nil) {
			t.Errorf("got %v and %v", first, second)
		}
	})
}

func TestNoFlagIsSetBeforeItIsNoted(t *testing.T) {
	for name, faults := range map[string]sim.StoreFaults{"away": {Away: true}, "hung": {Hang: true}, "slow": {Latency: time.Minute}} {
		t.Run(name, func(t *testing.T) {
			withStore(t, func(t *testing.T, store *sim.Store) {
				s := start(t, store, Config{}, sim.StoreFaults{})
				must(t, s.flag("a"))
				s.client.SetFaults(faults)
				if err := s.flag("a", "b"); !cloud.MayPass(err) {
					t.Errorf("got %v", err)
				}
				time.Sleep(time.Minute)
				if !hasFinding(s.findings(), "cannot be reached") {
					t.Errorf("the findings are %v", s.findings())
				}
				s.client.SetFaults(sim.StoreFaults{})
				time.Sleep(2 * custody.Trust)
				if err := s.flag("a", "b"); err != nil || len(s.findings()) > 0 {
					t.Errorf("afterwards, got %v and %v", err, s.findings())
				}
			})
		})
	}
}

func TestAWriteWhoseReplyIsLostIsSettledByReading(t *testing.T) {
	withStore(t, func(t *testing.T, store *sim.Store) {
		s := start(t, store, Config{}, sim.StoreFaults{LoseReplies: true})
		must(t, s.flag("a"))
		if store.Writes() != 1 {
			t.Errorf("it wrote %d times", store.Writes())
		}
	})
}

func TestWhileItIsRefusedTheFilesServeAlone(t *testing.T) {
	for name, faults := range map[string]sim.StoreFaults{"all": {RefuseAll: true}, "writes": {RefuseWrites: true}} {
		t.Run(name, func(t *testing.T) {
			withStore(t, func(t *testing.T, store *sim.Store) {
				store.Edit(func(data map[string]string) { data[ownerKey] = "a pod that has gone" })
				config := Config{Folder: t.TempDir()}
				s := start(t, store, config, faults)
				s.loop()
				must(t, s.flag("a"))
				if !hasFinding(s.findings(), "is refused") {
					t.Errorf("the findings are %v", s.findings())
				}
				s.kill()
				s = start(t, store, config, faults)
				s.loop()
				s.wantFlags(t, "a")

				s.client.SetFaults(sim.StoreFaults{})
				for range 40 {
					s.loop()
				}
				if !strings.Contains(store.Data()[poolFile], `"flags":["a"]`) || len(s.findings()) > 0 {
					t.Errorf("once allowed, it holds %v, with the findings %v", store.Data(), s.findings())
				}
			})
		})
	}
}

func TestARestartedContainerGoesOnUnlessAnotherHasTakenOver(t *testing.T) {
	withStore(t, func(t *testing.T, store *sim.Store) {
		config := Config{Folder: t.TempDir()}
		s := start(t, store, config, sim.StoreFaults{})
		must(t, s.flag("a"))
		s.kill()
		s = start(t, store, config, sim.StoreFaults{})
		s.wantFlags(t, "a")
		s.kill()

		other := start(t, store, Config{}, sim.StoreFaults{})
		other.loop()
		other.change(func(note *supply.Note) { *note = supply.Note{} })
		synctest.Wait()
		other.kill()
		// That flag may be an operator's by now, also after a further restart.
		for range 2 {
			s = start(t, store, config, sim.StoreFaults{})
			s.loop()
			s.wantFlags(t)
			s.kill()
		}
	})
}

func TestFlagsOutliveAProcessThatCouldNotTakeThemOver(t *testing.T) {
	withStore(t, func(t *testing.T, store *sim.Store) {
		config := Config{Folder: t.TempDir()}
		first := start(t, store, config, sim.StoreFaults{})
		first.loop()
		must(t, first.flag("a"))
		first.kill()

		// The store is away, so the file is not handed over. A promise has it written all the same.
		second := start(t, store, config, sim.StoreFaults{Away: true})
		second.loop()
		second.change(func(note *supply.Note) { note.Removing = []supply.Identity{{Key: "b"}} })
		second.kill()

		third := start(t, store, config, sim.StoreFaults{})
		if third.wantFlags(t, "a"); len(third.held().Removing) != 1 {
			t.Errorf("it holds %+v", third.held())
		}
	})
}

func TestAnUnreadableNoteIsKeptAndReportedUntilItIsRemoved(t *testing.T) {
	for words, content := range unreadable(t) {
		withStore(t, func(t *testing.T, store *sim.Store) {
			store.Edit(func(data map[string]string) { data[poolFile], data["theirs"] = content, "kept" })
			must(t, start(t, store, Config{}, sim.StoreFaults{}).flag("a"))
			s := start(t, store, Config{}, sim.StoreFaults{})
			s.loop()
			s.wantFlags(t, "a")
			if data := store.Data(); data[poolFile] != content || data["theirs"] != "kept" || !hasFinding(s.findings(), words) {
				t.Errorf("%s: it holds %v, and the findings are %v", words, data, s.findings())
			}
			store.Edit(func(data map[string]string) { delete(data, poolFile) })
			time.Sleep(2 * custody.ReadEvery)
			if data := store.Data(); len(s.findings()) > 0 || !strings.Contains(data[poolFile], `"a"`) {
				t.Errorf("%s: after its removal, it holds %v, and the findings are %v", words, data, s.findings())
			}
		})
	}
}

func TestAStoreOfAnotherVersionIsNeverWritten(t *testing.T) {
	withStore(t, func(t *testing.T, store *sim.Store) {
		store.Edit(func(data map[string]string) { data[versionKey] = "2" })
		s := start(t, store, Config{}, sim.StoreFaults{})
		s.loop()
		must(t, s.flag("a"))
		s.kill()
		s.Flush(t.Context())
		if store.Writes() > 0 || !hasFinding(s.findings(), `has version "2"`) {
			t.Errorf("it wrote %d times, and the findings are %v", store.Writes(), s.findings())
		}
	})
}

func TestTheFlagsOfAGroupThatIsGoneAreKeptAndReportedOneByOne(t *testing.T) {
	withStore(t, func(t *testing.T, store *sim.Store) {
		key := namesOf("aws", "gone").notes[0]
		content := record{Version: version, Group: "gone", Saved: time.Now(), Note: supply.Note{Flags: []string{"i-1", "i-2"}}}.encode()
		store.Edit(func(data map[string]string) { data[key] = content })
		time.Sleep(2 * timers.Shown)
		s := start(t, store, Config{}, sim.StoreFaults{})
		must(t, s.flag("a"))
		if found := s.findings(); store.Data()[key] != content || len(found) != 2 || !hasFinding(found, "i-2") {
			t.Errorf("it holds %v, and the findings are %v", store.Data(), found)
		}
	})
}

func TestAWatcherSavesWhatItLearnsAndDisturbsNobody(t *testing.T) {
	withStore(t, func(t *testing.T, store *sim.Store) {
		dir, learned := t.TempDir(), json.RawMessage(`{"label":"x"}`)
		live := start(t, store, Config{}, sim.StoreFaults{})
		watcher := start(t, store, Config{ReadOnly: true, Folder: dir}, sim.StoreFaults{})
		must(t, live.flag("a"))
		watcher.Learn(group, learned)
		watcher.loop()
		must(t, live.flag("a", "b"))
		if got := live.Learned(group); string(got) != string(learned) || store.Data()[ownerKey] != live.name {
			t.Errorf("the live sidecar has learned %s from %v", got, store.Data())
		}
		// Each writes only when its own mind changes.
		live.Learn(group, json.RawMessage(`{"label":"y"}`))
		time.Sleep(time.Second)
		before := store.Writes()
		time.Sleep(time.Minute)
		if store.Writes() != before || string(watcher.Learned(group)) != `{"label":"y"}` {
			t.Errorf("%d more writes, and the watcher has %s", store.Writes()-before, watcher.Learned(group))
		}
		if b, _ := reopen(dir, group); string(b.keeper.Learned(group)) != string(learned) {
			t.Errorf("its file has %s", b.keeper.Learned(group))
		}
	})
}

func machines(group, n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprintf("aws:///ap-southeast-2a/i-%08x%09x", group, i))
	}
	return ids
}

// Each of 1,000 groups has a failure of the longest kind and a template. Then each starts a hold.
func TestRunningOutOfRoomLosesNoFlag(t *testing.T) {
	withStore(t, func(t *testing.T, store *sim.Store) {
		const groups, flagsEach = 1000, 25
		s := start(t, store, Config{}, sim.StoreFaults{Latency: time.Millisecond})
		s.loop()
		books, notes := make([]*Book, groups), make([]supply.Note, groups)
		save := func(note func(i int) supply.Note) (allowed int) {
			for i, b := range books {
				notes[i] = note(i)
				b.Take(time.Now())
				b.Put(time.Now(), notes[i], stockOut(strings.Repeat("x", 1000)))
			}
			time.Sleep(3 * time.Second)
			for i, b := range books {
				if b.Permit(notes[i]).Check() == nil {
					allowed++
				}
			}
			return allowed
		}
		count := func(part string) (n int) {
			for _, value := range store.Data() {
				n += strings.Count(value, part)
			}
			return n
		}
		for i := range books {
			books[i] = s.Open(fmt.Sprintf("eks-workers-%036d", i))
		}
		save(func(int) supply.Note { return supply.Note{} })
		t.Logf("%d failures take %d bytes", count("SoldOut"), sizeOf(store.Data()))
		if count("SoldOut") != groups || len(s.findings()) > 0 {
			t.Errorf("%d failures fit, with the findings %v", count("SoldOut"), s.findings())
		}
		s.Learn(group, json.RawMessage(`"`+strings.Repeat("y", 10_000)+`"`))

		holding := save(func(i int) supply.Note { return supply.Note{Flags: machines(i, flagsEach), HoldUntil: time.Now()} })
		t.Logf("%d flags of %d groups fit", count("aws:///"), holding)
		if count("aws:///") != holding*flagsEach || holding < 700 || holding == groups || count("yyy") > 0 || !hasFinding(s.findings(), "no room for the notes") {
			t.Errorf("%d groups may flag, %d flags are noted, and the findings are %v", holding, count("aws:///"), s.findings())
		}
		clearing := save(func(i int) supply.Note {
			return supply.Note{Flags: notes[i].Flags, HoldUntil: notes[i].HoldUntil, ClearLandsUntil: time.Now()}
		})
		if clearing != holding || count("aws:///") != holding*flagsEach {
			t.Errorf("%d of those %d may clear their flags, and %d are noted", clearing, holding, count("aws:///"))
		}
		save(func(int) supply.Note { return supply.Note{} })
		if count("SoldOut") != groups || count("yyy") == 0 || len(s.findings()) > 0 {
			t.Errorf("afterwards %d failures are saved, with the findings %v", count("SoldOut"), s.findings())
		}
	})
}
