package notes

import (
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/failing"
	"github.com/scaleshim/scaleshim/internal/core/supply"
)

const group = "pool"

// saved is the note in testdata. Virtual time starts when that was written.
func saved() supply.Note {
	at := func(seconds int) time.Time { return time.Date(2000, 1, 1, 0, 0, seconds, 0, time.UTC) }
	return supply.Note{
		Size: 3, Replaced: []supply.Replaced{{Size: 4, Version: "7", Until: at(10)}},
		Flags: []string{"aws:///us-east-1a/i-1"}, HoldUntil: at(60), ClearLandsUntil: at(120),
		Unsure:   supply.Unsure{Until: at(70), Size: 2, Stepwise: true},
		Watch:    supply.Watch{Until: at(60)},
		Removing: []supply.Identity{{Key: "aws:///us-east-1a/i-2", UID: "i-2", Launched: at(0)}}, Parking: []supply.Identity{{Key: "vm-3"}},
	}
}

// poolFile is part of the format too.
const poolFile = "group-71ae2790b14378fe.json"

func released(t *testing.T) string {
	text, err := os.ReadFile("testdata/version1.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func folderWith(t *testing.T, content string) string {
	dir := t.TempDir()
	if err := folder(dir).write(poolFile, content); err != nil {
		t.Fatal(err)
	}
	return dir
}

// reopen is a new process with the given folder, and no store.
func reopen(dir, group string) (*Book, Legacy) {
	b := New(Config{Cloud: "aws", Folder: dir}).Open(group)
	legacy, _ := b.Take(time.Now())
	return b, legacy
}

func put(b *Book, note supply.Note, failures failing.Summary) {
	if b.Put(time.Now(), note, failures) {
		b.WriteFile()
	}
}

func wantNote(t *testing.T, dir, group string, want supply.Note) {
	t.Helper()
	if _, got := reopen(dir, group); !reflect.DeepEqual(got.Note, want) {
		t.Errorf("got %+v, want %+v", got.Note, want)
	}
}

func TestVersionOneOpensWholeAndItsPromisesLapse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, want := folderWith(t, released(t)), saved()
		wantNote(t, dir, group, want)
		time.Sleep(time.Hour)
		want.Removing, want.Parking = nil, nil
		wantNote(t, dir, group, want)
	})
}

func TestANoteIsKeptForAnyNameUntilItIsEmpty(t *testing.T) {
	const name = "../a b/\x00"
	dir := t.TempDir() + "/new"
	for _, note := range []supply.Note{saved(), {}} {
		b, _ := reopen(dir, name)
		put(b, note, failing.Summary{})
		wantNote(t, dir, name, note)
		wantNote(t, dir, group, supply.Note{})
	}
	if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
		t.Errorf("%v is left (%v)", left, err)
	}
}

func TestTheNoteOfARunningProcessIsLeftToIt(t *testing.T) {
	dir := folderWith(t, strings.Replace(released(t), `"process": 0`, `"process": `+strconv.Itoa(os.Getppid()), 1))
	wantNote(t, dir, group, supply.Note{})
}

func stockOut(message string) failing.Summary {
	now := time.Now().UTC()
	return failing.Summary{
		At: now, Run: failing.Run{Since: now.Add(-time.Hour), Last: now, Count: 7},
		Failure: &cloud.Failure{ID: "a-1", Started: now.Add(-time.Second), Code: "SoldOut", Message: message, Class: cloud.OutOfResources},
	}
}

func TestTheLastFailureIsKeptForADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, want := t.TempDir(), stockOut("none left")
		b, _ := reopen(dir, group)
		put(b, supply.Note{}, want)
		if _, got := reopen(dir, group); !reflect.DeepEqual(got.Failures, want) {
			t.Errorf("got %+v, want %+v", got.Failures, want)
		}
		time.Sleep(25 * time.Hour)
		if _, got := reopen(dir, group); got.Failures.Failure != nil {
			t.Errorf("a day later, got %+v", got.Failures)
		}
	})
}

// unreadable maps the words of a finding to a note that causes it.
func unreadable(t *testing.T) map[string]string {
	text := released(t)
	return map[string]string{
		"has version 2":     `{"version": 2, "note": "of another shape"}`,
		"unexpected end":    text[:len(text)/2],
		"after top-level":   text + text,
		"cannot unmarshal":  strings.Replace(text, `"size": 3`, `"size": "3"`, 1),
		"has version 0":     "null",
		"invalid character": "\x00\x00\x00",
	}
}

func hasFinding(findings []cloud.Finding, words string) bool {
	return slices.ContainsFunc(findings, func(f cloud.Finding) bool { return strings.Contains(f.Problem, words) })
}

func TestAnUnreadableFileIsKeptAndReportedUntilItIsRemoved(t *testing.T) {
	for words, content := range unreadable(t) {
		dir := folderWith(t, content)
		var b *Book
		for _, note := range []supply.Note{saved(), {}, saved()} {
			b, _ = reopen(dir, group)
			put(b, note, failing.Summary{})
			wantNote(t, dir, group, note)
			if kept, _, _ := folder(dir).read(poolFile); kept != content || !hasFinding(b.Findings(), words) {
				t.Errorf("%s: the file holds %q, and the findings are %v", words, kept, b.Findings())
			}
		}
		if err := os.Remove(folder(dir).path(poolFile)); err != nil || len(b.Findings()) > 0 {
			t.Errorf("%s: after its removal (%v), the findings are %v", words, err, b.Findings())
		}
		wantNote(t, dir, group, saved())
	}
}
