// Package notes keeps each group's supply.Note in a small file, for the next process.
package notes

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

const (
	// version is that of the format. Every later release has to read this one.
	version = 1
	// maxBytes is many times what the largest group needs.
	maxBytes = 8 << 20
)

// Folder holds the notes of one cloud's groups. With no Path it holds none.
type Folder struct{ Path, Cloud string }

type file struct {
	Version int    `json:"version"`
	Group   string `json:"group"`
	// Process wrote it, at Saved.
	Process int         `json:"process"`
	Saved   time.Time   `json:"saved"`
	Note    supply.Note `json:"note"`
}

// path hashes the group's ID, which may hold any character.
func (f Folder) path(group string) string {
	sum := sha256.Sum256([]byte(f.Cloud + "/" + group))
	return filepath.Join(f.Path, fmt.Sprintf("group-%x.json", sum[:8]))
}

// Load returns the zero Note if there is none, or if the process that wrote it is still running.
func (f Folder) Load(group string) (supply.Note, error) {
	if f.Path == "" {
		return supply.Note{}, nil
	}
	path := f.path(group)
	source, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return supply.Note{}, nil
	} else if err != nil {
		return supply.Note{}, err
	}
	defer source.Close()
	var saved file
	err = json.NewDecoder(io.LimitReader(source, maxBytes)).Decode(&saved)
	switch {
	case err != nil:
		return supply.Note{}, fmt.Errorf("reading %s: %w", path, err)
	case saved.Version != version:
		return supply.Note{}, fmt.Errorf("%s has version %d, and this scaleshim reads version %d", path, saved.Version, version)
	case isAnotherProcess(saved.Process):
		return supply.Note{}, nil
	case time.Since(saved.Saved) > timers.Memory:
		// Those machines may have been put back to work.
		saved.Note.Removing, saved.Note.Parking = nil, nil
	}
	return saved.Note, nil
}

// isAnotherProcess is false in a container, whose process has the same number after a restart.
func isAnotherProcess(pid int) bool {
	process, err := os.FindProcess(pid)
	return pid > 0 && pid != os.Getpid() && err == nil && process.Signal(syscall.Signal(0)) == nil
}

// Save replaces the note whole, or removes an empty one. It does not wait for the disk: the note is
// for a process that is killed, and a pod's volume does not outlast its machine.
func (f Folder) Save(group string, note supply.Note) error {
	if f.Path == "" {
		return nil
	}
	path := f.path(group)
	if note.IsEmpty() {
		return os.RemoveAll(path)
	}
	encoded, err := json.Marshal(file{Version: version, Group: group, Process: os.Getpid(), Saved: time.Now(), Note: note})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.Path, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", encoded, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
