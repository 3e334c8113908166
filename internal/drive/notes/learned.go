package notes

import (
	"bytes"
	"context"
	"encoding/json"
)

// learned is what a group's template has learned. It can be learned again, so it gives way to the
// notes, has no owner, and is replaced if it cannot be read.
type learned struct {
	content json.RawMessage
	// unsaved says that this process has changed it, and the store does not have the change yet.
	unsaved bool
}

// learnedRecord is its format, in a file and in the store alike.
type learnedRecord struct {
	Version int             `json:"version"`
	Group   string          `json:"group"`
	Learned json.RawMessage `json:"learned"`
}

func encodeLearned(group string, content json.RawMessage) string {
	encoded, err := json.Marshal(learnedRecord{Version: version, Group: group, Learned: content})
	if len(content) == 0 || err != nil {
		return ""
	}
	return string(encoded)
}

func decodeLearned(encoded string) json.RawMessage {
	var r learnedRecord
	if json.Unmarshal([]byte(encoded), &r) != nil || r.Version != version {
		return nil
	}
	return r.Learned
}

func (f folder) readLearned(name string) json.RawMessage {
	content, _, _ := f.read(name)
	return decodeLearned(content)
}

// Learned returns what an open group's template has learned, here or elsewhere, or nil. The caller
// must not change it.
func (k *Keeper) Learned(group string) json.RawMessage {
	k.mu.Lock()
	defer k.mu.Unlock()
	if b := k.books[group]; b != nil {
		return b.currentlyLearned()
	}
	return nil
}

// currentlyLearned needs the Keeper's lock.
func (b *Book) currentlyLearned() json.RawMessage {
	if stored := b.keeper.shelf.learned[b.names.learned]; stored != nil && !b.learned.unsaved {
		return stored
	}
	return b.learned.content
}

// Learn replaces that with the output of json.Marshal, or forgets it if given nil. It writes a file,
// and does not wait for the store.
func (k *Keeper) Learn(group string, content json.RawMessage) {
	k.mu.Lock()
	b := k.books[group]
	k.mu.Unlock()
	if b == nil {
		return
	}
	b.writing.Lock()
	defer b.writing.Unlock()
	k.mu.Lock()
	changed := !bytes.Equal(content, b.currentlyLearned())
	if changed {
		b.learned = learned{content: content, unsaved: true}
	}
	k.mu.Unlock()
	if changed {
		k.wake.Send()
		// A folder that cannot be written is reported for the notes, which matter more.
		_ = k.folder.write(b.names.learned, encodeLearned(group, content))
	}
}

// PeekLearned reads the store once, for a process that does not Run. The function that it returns gives
// what a group has learned, from there or from the folder. Neither writes anything.
func PeekLearned(ctx context.Context, config Config) func(group string) json.RawMessage {
	config.ReadOnly = true
	k := New(config)
	if config.Store != nil {
		_ = k.read(ctx) // Examine reports a store that cannot be read.
	}
	return func(group string) json.RawMessage {
		defer k.Open(group).Close()
		return k.Learned(group)
	}
}
