package notes

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// maxFile is many times what the largest group needs.
const maxFile = 8 << 20

// folder holds files for the next process on this machine. The empty one holds none.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// read reports whether there is such a file.
func (f folder) read(name string) (content string, found bool, err error) {
	if f == "" {
		return "", false, nil
	}
	data, err := text.ReadFile(f.path(name), maxFile)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", false, nil
	}
	return string(data), true, err
}

// readNote returns an empty slot if the process that wrote the note is still running.
func (f folder) readNote(name string) slot {
	content, found, err := f.read(name)
	if !found || err != nil {
		return slot{err: err}
	}
	r, err := decode(content)
	if err != nil || isAnotherProcess(r.Process) {
		return slot{err: err}
	}
	return slot{record: r}
}

// allNotes returns those that can be read.
func (f folder) allNotes() (records []record) {
	if f == "" {
		return nil
	}
	paths, _ := fs.Glob(os.DirFS(string(f)), notePrefix+"*.json") // The pattern is valid.
	for _, name := range paths {
		records = append(records, f.readNote(name).record)
	}
	return records
}

// write replaces a file whole, or removes it if there is no content. It does not wait for the disk:
// the file is for a process that is killed, and a pod's volume does not outlast its machine.
func (f folder) write(name, content string) error {
	if f == "" {
		return nil
	}
	path := f.path(name)
	if content == "" {
		return os.RemoveAll(path)
	}
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	// A read-only process may share the folder.
	draft := path + ".new-" + strconv.Itoa(os.Getpid())
	if err := os.WriteFile(draft, []byte(content), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// isAnotherProcess is false in a container, whose process has the same number after a restart.
func isAnotherProcess(pid int) bool {
	process, err := os.FindProcess(pid)
	return pid > 0 && pid != os.Getpid() && err == nil && process.Signal(syscall.Signal(0)) == nil
}
