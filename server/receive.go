package server

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// gRPC limits the size of a request, but not the sum of those that it is receiving, and a
// few dozen large ones at once would take twice the memory limit. This file adds that limit.

// receive reads a request once each limit has room. A slow caller is never cut off: it
// only stops counting toward the limits.
func receive(ctx context.Context, read func(any) error, request any, limits ...*semaphore.Weighted) error {
	held := 0
	release := func() {
		for _, limit := range limits[:held] {
			limit.Release(1)
		}
	}
	for ; held < len(limits); held++ {
		if err := limits[held].Acquire(ctx, 1); err != nil {
			release()
			return status.FromContextError(err).Err()
		}
	}
	slow := time.AfterFunc(slowCallerAfter, release)
	err := read(request)
	stillHeld := slow.Stop()
	if stillHeld {
		release()
	}
	return err
}

// limitedServer wraps the handlers, since an interceptor runs only once a request has been read.
type limitedServer struct {
	*grpc.Server
	// Streams count apart from calls, since an open one always waits for a request.
	calls, streams *semaphore.Weighted
}

func newLimitedServer(options ...grpc.ServerOption) limitedServer {
	return limitedServer{grpc.NewServer(options...), semaphore.NewWeighted(maxReceiving), semaphore.NewWeighted(maxReceiving)}
}

func (s limitedServer) RegisterService(service *grpc.ServiceDesc, implementation any) {
	limited := *service
	limited.Methods, limited.Streams = slices.Clone(service.Methods), slices.Clone(service.Streams)
	for i, method := range service.Methods {
		limited.Methods[i].Handler = func(server any, ctx context.Context, read func(any) error, next grpc.UnaryServerInterceptor) (any, error) {
			return method.Handler(server, ctx, func(request any) error { return receive(ctx, read, request, callerOf(ctx).receiving, s.calls) }, next)
		}
	}
	for i, method := range service.Streams {
		limited.Streams[i].Handler = func(server any, stream grpc.ServerStream) error {
			return method.Handler(server, limitedStream{stream, s.streams})
		}
	}
	s.Server.RegisterService(&limited, implementation)
}

// limitedStream serves reflection, which echoes each request, and health watches.
type limitedStream struct {
	grpc.ServerStream
	limit *semaphore.Weighted
}

func (s limitedStream) RecvMsg(request any) error {
	err := receive(s.Context(), s.ServerStream.RecvMsg, request, s.limit)
	if err == nil && proto.Size(request.(proto.Message)) > maxStreamRequestBytes {
		return status.Errorf(codes.ResourceExhausted, "a request on a stream may have %d bytes at most", maxStreamRequestBytes)
	}
	return err
}
