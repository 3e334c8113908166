package server

import (
	"context"

	"google.golang.org/grpc/stats"

	"github.com/scaleshim/scaleshim/internal/fleet"
)

// connections gives each gRPC connection a fleet.Connection. The protocol has no
// other way to tell a restarted autoscaler from the one before it.
type connections struct{ fleet *fleet.Fleet }

type connectionKey struct{}

func connection(ctx context.Context) *fleet.Connection {
	return ctx.Value(connectionKey{}).(*fleet.Connection)
}

func (c connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, connectionKey{}, c.fleet.Connect())
}

func (connections) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		connection(ctx).Close()
	}
}

func (connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }

func (connections) HandleRPC(context.Context, stats.RPCStats) {}
