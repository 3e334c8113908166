package server

import (
	"context"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
)

// readOnly stands between the fleet and the backend, so that not even a bug above it can
// write. It embeds nothing: a method reaches the backend only if it is listed here.
type readOnly struct{ backend cloud.Backend }

func (r readOnly) Traits() cloud.Traits { return r.backend.Traits() }

func (r readOnly) List(ctx context.Context) ([]cloud.Reading, error) {
	readings, err := r.backend.List(ctx)
	return onlyWatched(readings), err
}

func (r readOnly) Read(ctx context.Context, purpose cloud.Purpose, ids []string) []cloud.Reading {
	return onlyWatched(r.backend.Read(ctx, purpose, ids))
}

func (r readOnly) Shape(ctx context.Context, group cloud.Group) (cloud.Shape, error) {
	return r.backend.Shape(ctx, group)
}

func (r readOnly) Examine(ctx context.Context) []cloud.Finding { return r.backend.Examine(ctx) }

func (r readOnly) History(ctx context.Context, ids []string, since, now time.Time) (cloud.History, error) {
	if historian, able := r.backend.(cloud.Historian); able {
		return historian.History(ctx, ids, since, now)
	}
	return cloud.History{Resume: now}, nil
}

func (r readOnly) Recognizes(failure cloud.Failure) bool {
	historian, able := r.backend.(cloud.Historian)
	return !able || historian.Recognizes(failure)
}

func (r readOnly) LooksUpPrices() bool {
	pricer, able := r.backend.(cloud.Pricer)
	return able && pricer.LooksUpPrices()
}

func (r readOnly) Price(ctx context.Context, group cloud.Group) (cloud.Price, error) {
	return r.backend.(cloud.Pricer).Price(ctx, group)
}

func (r readOnly) Addresses(ctx context.Context, providerIDs []string) ([]cloud.Address, error) {
	if locator, able := r.backend.(cloud.Locator); able {
		return locator.Addresses(ctx, providerIDs)
	}
	return nil, nil
}

func (readOnly) Resize(context.Context, cloud.Group, int) error { return fleet.ErrReadOnly }

func (readOnly) Delete(_ context.Context, _ cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	return slices.Repeat([]cloud.RemovalResult{{Err: fleet.ErrReadOnly}}, len(removals))
}

// onlyWatched keeps the fleet from taking another writer's flags, or its parked machines, for its
// own to clear away.
func onlyWatched(readings []cloud.Reading) []cloud.Reading {
	readings = slices.Clone(readings)
	for i := range readings {
		readings[i].Group.Protection, readings[i].Group.Parks = cloud.Unprotected, false
	}
	return readings
}
