package server

import (
	"context"
	"slices"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/proto"
)

// gate bounds the memory of requests. A request's size is not known until it has
// been read, so the reading takes turns. A call that then waits for the cloud holds
// no turn, and delays no other.
type gate struct {
	calls, heldBytes *semaphore.Weighted
	// Reflection has its own turns, since its open stream always waits for a request.
	reading, streaming *turns
}

var (
	errTooManyCalls = status.Error(codes.ResourceExhausted, "too many calls are open; try again when some have ended")
	errTooManyBytes = status.Error(codes.ResourceExhausted, "too many large requests are open; try again when some have ended")
	errLargeStream  = status.Errorf(codes.ResourceExhausted, "a request on a stream may have %d bytes at most", smallRequestBytes)
)

func newGate() *gate {
	return &gate{
		calls: semaphore.NewWeighted(maxCalls), heldBytes: semaphore.NewWeighted(maxHeldBytes),
		reading: newTurns(maxReading), streaming: newTurns(maxReading),
	}
}

// abortKey holds the function that ends a call, and with it a blocked read.
type abortKey struct{}

func (g *gate) serverOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.InTapHandle(func(ctx context.Context, _ *tap.Info) (context.Context, error) {
			ctx, abort := context.WithCancel(ctx)
			return context.WithValue(ctx, abortKey{}, abort), nil
		}),
		grpc.ChainUnaryInterceptor(paceListings),
		grpc.ChainStreamInterceptor(g.stream),
	}
}

// gatedServer wraps the handlers themselves, since a unary interceptor runs only
// once the request has been read.
type gatedServer struct {
	*grpc.Server
	gate *gate
}

func (s gatedServer) RegisterService(service *grpc.ServiceDesc, implementation any) {
	gated := *service
	gated.Methods = slices.Clone(service.Methods)
	for i, method := range gated.Methods {
		gated.Methods[i].Handler = s.gate.unary(method.Handler)
	}
	s.Server.RegisterService(&gated, implementation)
}

func (g *gate) unary(handler grpc.MethodHandler) grpc.MethodHandler {
	return func(service any, ctx context.Context, decode func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) {
		if !g.calls.TryAcquire(1) {
			return nil, errTooManyCalls
		}
		defer g.calls.Release(1)
		var held int64
		defer func() { g.heldBytes.Release(held) }()
		return handler(service, ctx, func(request any) error {
			if err := g.read(ctx, decode, request); err != nil {
				return err
			}
			if size := int64(proto.Size(request.(proto.Message))); size > smallRequestBytes {
				if !g.heldBytes.TryAcquire(size) {
					return errTooManyBytes
				}
				held = size
			}
			return nil
		}, interceptor)
	}
}

func (g *gate) read(ctx context.Context, decode func(any) error, request any) error {
	own := turnsOf(ctx).reading
	return own.do(ctx, func() error {
		return g.reading.do(ctx, func() error {
			defer giveWay(ctx, turnLasts, func() bool { return own.wanted() || g.reading.wanted() }).Stop()
			return decode(request)
		})
	})
}

// readNext waits for a stream's next request. grpcurl keeps an idle one open, and opens
// another if it needs to.
func (g *gate) readNext(ctx context.Context, decode func(any) error, request any) error {
	return g.streaming.do(ctx, func() error {
		defer giveWay(ctx, idleStreamFor, g.streaming.wanted).Stop()
		return decode(request)
	})
}

func (g *gate) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if !g.calls.TryAcquire(1) {
		return errTooManyCalls
	}
	defer g.calls.Release(1)
	return handler(service, gatedStream{stream, g, info.IsClientStream})
}

// gatedStream serves reflection and health watches, whose requests are names.
type gatedStream struct {
	grpc.ServerStream
	gate         *gate
	manyRequests bool
}

func (s gatedStream) RecvMsg(request any) error {
	read := s.gate.read
	if s.manyRequests {
		read = s.gate.readNext
	}
	err := read(s.Context(), s.ServerStream.RecvMsg, request)
	if err == nil && proto.Size(request.(proto.Message)) > smallRequestBytes {
		return errLargeStream
	}
	return err
}

// connectionTurns are a connection's own. It reads one request at a time, so that
// a stalled caller takes only one of the server's turns.
type connectionTurns struct {
	reading *turns
	listing *semaphore.Weighted
}

func newConnectionTurns() connectionTurns {
	return connectionTurns{newTurns(1), semaphore.NewWeighted(maxListings)}
}

func turnsOf(ctx context.Context) connectionTurns { return callerOf(ctx).turns }
