package shimtest

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/scaleshim/scaleshim/cloud"
)

// mortal is a backend whose process can die. The server's goroutines take a while
// to notice, and meanwhile must not reach the cloud.
type mortal struct {
	cloud.Backend
	life context.Context
}

func (m mortal) bind(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	unhook := context.AfterFunc(m.life, cancel)
	return ctx, func() {
		unhook()
		cancel()
	}
}

func (m mortal) Read(ctx context.Context, purpose cloud.Purpose, ids []string) []cloud.Reading {
	if err := m.life.Err(); err != nil {
		readings := make([]cloud.Reading, len(ids))
		for i, id := range ids {
			readings[i] = cloud.Reading{Group: cloud.Group{ID: id}, Err: err}
		}
		return readings
	}
	ctx, release := m.bind(ctx)
	defer release()
	return m.Backend.Read(ctx, purpose, ids)
}

func (m mortal) Resize(ctx context.Context, group cloud.Group, size int) error {
	if err := m.life.Err(); err != nil {
		return err
	}
	ctx, release := m.bind(ctx)
	defer release()
	return m.Backend.Resize(ctx, group, size)
}

func (m mortal) Delete(ctx context.Context, group cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	if err := m.life.Err(); err != nil {
		results := make([]cloud.RemovalResult, len(removals))
		for i := range results {
			results[i].Err = err
		}
		return results
	}
	ctx, release := m.bind(ctx)
	defer release()
	return m.Backend.Delete(ctx, group, removals)
}

func (m mortal) Protect(ctx context.Context, group cloud.Group, machines []cloud.Machine, on bool) error {
	if err := m.life.Err(); err != nil {
		return err
	}
	ctx, release := m.bind(ctx)
	defer release()
	return m.Backend.(cloud.Protector).Protect(ctx, group, machines, on)
}

// mortalStore is not written once its process has died.
type mortalStore struct {
	cloud.Store
	life context.Context
}

func (m mortalStore) Put(ctx context.Context, document cloud.Document) (string, error) {
	if err := m.life.Err(); err != nil {
		return "", err
	}
	ctx, release := mortal{life: m.life}.bind(ctx)
	defer release()
	return m.Store.Put(ctx, document)
}

// mortalDir returns a link to a folder, and a kill that also breaks the link. Otherwise a dead
// process could overwrite its successor's files.
func mortalDir(t T, dir string, kill context.CancelFunc) (string, context.CancelFunc) {
	link := filepath.Join(dir, "process-"+rand.Text())
	if err := os.Symlink(dir, link); err != nil {
		t.Fatalf("linking the state folder: %v", err)
	}
	return link, sync.OnceFunc(func() {
		if err := errors.Join(os.Symlink(os.DevNull, link+".dead"), os.Rename(link+".dead", link)); err != nil {
			t.Errorf("unlinking the state folder: %v", err)
		}
		kill()
	})
}
