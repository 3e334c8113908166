package notes

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/scaleshim/scaleshim/cloud"
)

// The store has these two keys, and one for each file that a folder would have. Others are left alone.
const (
	versionKey = "version"
	ownerKey   = "owner"
)

// shelf is the store as it was last read or written. The zero value is an empty one.
type shelf struct {
	cloud.Document
	notes   map[string]slot
	learned map[string]json.RawMessage
}

// checkVersion refuses a document whose keys may mean something else.
func checkVersion(document cloud.Document) error {
	if found, has := document.Data[versionKey]; has && strings.TrimSpace(found) != strconv.Itoa(version) {
		return fmt.Errorf("%w: it has version %.20q, and this scaleshim reads version %d", errOtherFormat, found, version)
	}
	return nil
}

// next decodes only what has changed.
func (s shelf) next(document cloud.Document) shelf {
	next := shelf{Document: document, notes: make(map[string]slot), learned: make(map[string]json.RawMessage)}
	for key, value := range document.Data {
		old, wasThere := s.Data[key]
		isSame := wasThere && old == value
		switch isNote, isLearned := strings.HasPrefix(key, notePrefix), strings.HasPrefix(key, learnedPrefix); {
		case isNote && isSame:
			next.notes[key] = s.notes[key]
		case isNote:
			r, err := decode(value)
			next.notes[key] = slot{record: r, err: err}
		case isLearned && isSame:
			next.learned[key] = s.learned[key]
		case isLearned:
			next.learned[key] = decodeLearned(value)
		}
	}
	return next
}

func (s shelf) owner() string { return s.Data[ownerKey] }

// note returns a group's record, which is empty if there is none that can be read.
func (s shelf) note(n names) record {
	return newest([2]slot{s.notes[n.notes[0]], s.notes[n.notes[1]]})
}

// freeKeys are those of a group's that may be written or removed, best first.
func (s shelf) freeKeys(n names) (keys []string) {
	for _, key := range n.notes {
		if s.notes[key].err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s shelf) records() (records []record) {
	for _, note := range s.notes {
		if note.err == nil {
			records = append(records, note.record)
		}
	}
	return records
}
