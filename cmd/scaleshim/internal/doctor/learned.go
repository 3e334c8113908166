package doctor

import (
	"context"
	"encoding/json"

	"github.com/scaleshim/scaleshim/internal/drive/notes"
	"github.com/scaleshim/scaleshim/proto/debug"
)

// Server asks a running scaleshim about one group.
type Server func(ctx context.Context, group string) (*debug.StatusResponse, error)

// remembered returns what each group's template has learned: from the running server, or else from where it keeps that.
func remembered(ctx context.Context, cloudName string, options Options) func(group string) json.RawMessage {
	stored := notes.PeekLearned(ctx, notes.Config{Cloud: cloudName, Folder: options.StateDir, Store: options.Store})
	if options.Server == nil {
		return stored
	}
	return func(group string) json.RawMessage {
		status, err := options.Server(ctx, group)
		if err != nil || len(status.GetGroups()) == 0 {
			return stored(group) // The server may not have met the group yet.
		}
		return status.GetGroups()[0].GetTemplate().GetLearned()
	}
}
