package notes

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/failing"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

const (
	// version is that of the format. Every later release has to read this one.
	version = 1
	// maxMessage keeps the failures of 1,000 groups inside a ConfigMap.
	maxMessage = 300
)

// record is the format of one group's note, in a file and in the store alike.
type record struct {
	Version int    `json:"version"`
	Group   string `json:"group"`
	// Process wrote it, at Saved. Only a file has one.
	Process int         `json:"process,omitempty"`
	Saved   time.Time   `json:"saved"`
	Note    supply.Note `json:"note,omitzero"`
	// Promised is since when the Note has had a promised delete.
	Promised time.Time `json:"promised,omitzero"`
	Failure  *failure  `json:"failure,omitempty"`
}

// failure is the format of a failing.Summary.
type failure struct {
	At             time.Time `json:"at"`
	ID             string    `json:"id,omitempty"`
	Started        time.Time `json:"started,omitzero"`
	Code           string    `json:"code"`
	Message        string    `json:"message,omitempty"`
	OutOfResources bool      `json:"outOfResources,omitempty"`
	// Since and Count are those of the run of failures, if no launch has ended it.
	Since time.Time `json:"since,omitzero"`
	Count int       `json:"count,omitempty"`
}

func failureOf(summary failing.Summary) *failure {
	last := summary.Failure
	if last == nil {
		return nil
	}
	return &failure{
		At: summary.At, ID: text.Clip(last.ID, maxMessage), Started: last.Started,
		Code: text.Clip(last.Code, maxMessage), Message: text.Clip(last.Message, maxMessage), OutOfResources: last.Class == cloud.OutOfResources,
		Since: summary.Run.Since, Count: summary.Run.Count,
	}
}

// failures leaves out one that is too old to be shown.
func (r record) failures(now time.Time) failing.Summary {
	f := r.Failure
	if f == nil || f.Code == "" || now.Sub(f.At) > timers.Shown {
		return failing.Summary{}
	}
	summary := failing.Summary{
		At:      f.At,
		Failure: &cloud.Failure{ID: f.ID, Started: f.Started, Code: f.Code, Message: f.Message, Class: cloud.Other},
	}
	if f.OutOfResources {
		summary.Failure.Class = cloud.OutOfResources
	}
	if f.Count > 0 {
		summary.Run = failing.Run{Since: f.Since, Last: f.At, Count: f.Count}
	}
	return summary
}

// note leaves out old promises, since those machines may have been put back to work.
func (r record) note(now time.Time) supply.Note {
	note := r.Note
	if now.Sub(r.Saved) > timers.Memory {
		note.Removing = nil
		note.Parking = nil
	}
	return note
}

// encode returns nothing for a record with nothing to tell.
func (r record) encode() string {
	if r.Note.IsEmpty() && r.Failure == nil {
		return ""
	}
	encoded, _ := json.Marshal(r) // Only a year past 9999 could fail.
	return string(encoded)
}

func decode(encoded string) (record, error) {
	// The version comes first, since a later one may give the same names to other things.
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal([]byte(encoded), &header); err != nil {
		return record{}, fmt.Errorf("it is damaged: %w", err)
	}
	if header.Version != version {
		return record{}, fmt.Errorf("it has version %d, and this scaleshim reads version %d", header.Version, version)
	}
	var r record
	if err := json.Unmarshal([]byte(encoded), &r); err != nil {
		return record{}, fmt.Errorf("it is damaged: %w", err)
	}
	return r, nil
}

// names are those of one group's files, and of its keys in the store.
type names struct {
	// notes has the usual name, and then a spare for while something unreadable is in its place.
	notes   [2]string
	learned string
}

const (
	notePrefix    = "group-"
	learnedPrefix = "template-"
)

// namesOf hashes the group's ID, which may hold any character.
func namesOf(cloudName, group string) names {
	sum := sha256.Sum256([]byte(cloudName + "/" + group))
	hash := fmt.Sprintf("%x", sum[:8])
	return names{
		notes:   [2]string{notePrefix + hash + ".json", notePrefix + hash + ".spare.json"},
		learned: learnedPrefix + hash + ".json",
	}
}

// slot is what has been read under one name. The zero value is an empty one.
type slot struct {
	record
	// err is why it could not be read. It is then never written or removed.
	err error
}

// newest returns the record that was saved last.
func newest(slots [2]slot) record {
	if slots[1].Saved.After(slots[0].Saved) {
		return slots[1].record
	}
	return slots[0].record
}

// unreadableFinding is for a slot with an error.
func unreadableFinding(place string, err error) cloud.Finding {
	return cloud.Finding{
		Severity: cloud.Error,
		Problem:  fmt.Sprintf("the note %s cannot be read, so any flags and deletes in it are not finished: %s", place, text.Brief(err)),
		Remedy:   "run the version of scaleshim that wrote it; or check which machines it names, and then delete it",
	}
}
