package shimtest

import (
	"context"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// History finds nothing if a test's own wrapper hides the backend's.
func (m mortal) History(ctx context.Context, ids []string, since, now time.Time) (cloud.History, error) {
	historian, able := m.Backend.(cloud.Historian)
	if err := m.life.Err(); err != nil || !able {
		return cloud.History{Resume: now}, err
	}
	ctx, release := m.bind(ctx)
	defer release()
	return historian.History(ctx, ids, since, now)
}

func (m mortal) Recognizes(failure cloud.Failure) bool {
	historian, able := m.Backend.(cloud.Historian)
	return !able || historian.Recognizes(failure)
}
