package server

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/scaleshim/scaleshim/proto/debug"
	"github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// paceListings builds a connection's large replies no faster than it takes them.
// gRPC queues any number, and one can have megabytes.
func paceListings(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	switch request.(type) {
	case *externalgrpc.NodeGroupNodesRequest, *debug.StatusRequest, *debug.EventsRequest:
	default:
		return handler(ctx, request)
	}
	turns := turnsOf(ctx).listing
	if err := turns.Acquire(ctx, 1); err != nil {
		return nil, status.FromContextError(err).Err()
	}
	release := sync.OnceFunc(func() { turns.Release(1) })
	reply, err := handler(ctx, request)
	if err != nil {
		release()
		return nil, err
	}
	// gRPC does not promise to give back the buffer of a call that was cancelled.
	limit := time.AfterFunc(turnLasts, release)
	return &pacedReply{reply.(proto.Message), func() { limit.Stop(); release() }}, nil
}

// pacedReply is a reply that says when it has been sent.
type pacedReply struct {
	message proto.Message
	sent    func()
}

// marshal also avoids gRPC's pool, which gives a megabyte to any reply above 32 KiB.
func (r *pacedReply) marshal() (mem.BufferSlice, error) {
	data, err := proto.Marshal(r.message)
	if err != nil || mem.IsBelowBufferPoolingThreshold(cap(data)) {
		r.sent()
		return mem.BufferSlice{mem.SliceBuffer(data)}, err
	}
	return mem.BufferSlice{mem.NewBuffer(&data, sentPool{sent: r.sent})}, nil
}

// sentPool learns that a buffer has been written, by being given it back.
type sentPool struct {
	mem.NopBufferPool
	sent func()
}

func (p sentPool) Put(*[]byte) { p.sent() }
