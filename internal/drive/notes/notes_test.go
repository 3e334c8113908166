package notes

import (
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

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
		Repair:   supply.Repair{Lowered: 1, Decremented: 2, Until: at(60), Effect: at(1), HadGap: true},
		Removing: []supply.Identity{{Key: "aws:///us-east-1a/i-2", UID: "i-2", Launched: at(0)}}, Parking: []supply.Identity{{Key: "vm-3"}},
	}
}

func folderWith(t *testing.T, edit func(string) string) Folder {
	text, err := os.ReadFile("testdata/version1.json")
	if err != nil {
		t.Fatal(err)
	}
	f := Folder{Path: t.TempDir(), Cloud: "aws"}
	if err := os.WriteFile(f.Path+"/group-"+poolHash+".json", []byte(edit(string(text))), 0o600); err != nil {
		t.Fatal(err)
	}
	return f
}

// poolHash is part of the format too.
const poolHash = "71ae2790b14378fe"

func wantNote(t *testing.T, f Folder, group string, want supply.Note) {
	t.Helper()
	if got, err := f.Load(group); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
}

func TestVersionOneOpensWholeAndItsPromisesLapse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, want := folderWith(t, strings.Clone), saved()
		wantNote(t, f, group, want)
		time.Sleep(time.Hour)
		want.Removing, want.Parking = nil, nil
		wantNote(t, f, group, want)
	})
}

func TestANoteIsKeptForAnyNameUntilItIsEmpty(t *testing.T) {
	const name = "../a b/\x00"
	f := Folder{Path: t.TempDir() + "/new", Cloud: "aws"}
	for _, note := range []supply.Note{saved(), {}} {
		if err := f.Save(name, note); err != nil {
			t.Fatal(err)
		}
		wantNote(t, f, name, note)
		wantNote(t, f, group, supply.Note{})
	}
	if left, err := os.ReadDir(f.Path); len(left) > 0 || err != nil {
		t.Errorf("%v is left (%v)", left, err)
	}
}

func TestTheNoteOfARunningProcessIsLeftToIt(t *testing.T) {
	f := folderWith(t, func(text string) string {
		return strings.Replace(text, `"process": 0`, `"process": `+strconv.Itoa(os.Getppid()), 1)
	})
	wantNote(t, f, group, supply.Note{})
}

func TestAFileThatCannotBeReadSaysWhy(t *testing.T) {
	for want, edit := range map[string]func(string) string{
		"has version 2":  func(text string) string { return strings.Replace(text, `"version": 1`, `"version": 2`, 1) },
		"unexpected EOF": func(text string) string { return text[:len(text)/2] },
	} {
		if _, err := folderWith(t, edit).Load(group); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
