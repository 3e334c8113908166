package server

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"

	grpcprom "github.com/grpc-ecosystem/go-grpc-middleware/providers/prometheus"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// callBuckets run from a read that is served from memory to the autoscaler's timeout.
var callBuckets = []float64{0.001, 0.01, 0.1, 0.5, 1, 2.5, 5}

// interceptorChain measures, logs and recovers, from the outside in.
type interceptorChain struct {
	log    *slog.Logger
	calls  *grpcprom.ServerMetrics
	panics prometheus.Counter
}

func newInterceptors(log *slog.Logger) *interceptorChain {
	return &interceptorChain{
		log:   log,
		calls: grpcprom.NewServerMetrics(grpcprom.WithServerHandlingTimeHistogram(grpcprom.WithHistogramBuckets(callBuckets))),
		panics: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "scaleshim_panics_total", Help: "Calls that ended in a panic.",
		}),
	}
}

func (c *interceptorChain) serverOptions() []grpc.ServerOption {
	recovered := recovery.WithRecoveryHandler(c.recovered)
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(
			shortenEmptyOptions,
			c.calls.UnaryServerInterceptor(),
			c.logCalls(),
			recovery.UnaryServerInterceptor(recovered),
		),
		grpc.ChainStreamInterceptor(recovery.StreamServerInterceptor(recovered)),
	}
}

func (c *interceptorChain) recovered(cause any) error {
	c.panics.Inc()
	c.log.Error("a call panicked", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
	return status.Error(codes.Internal, "scaleshim has a bug: its log has the details")
}

func (c *interceptorChain) logger(level logging.CodeToLevel) grpc.UnaryServerInterceptor {
	return logging.UnaryServerInterceptor(
		logging.LoggerFunc(func(ctx context.Context, level logging.Level, message string, fields ...any) {
			c.log.Log(ctx, slog.Level(level), message, fields...)
		}),
		logging.WithLevels(level),
		logging.WithLogOnEvents(logging.FinishCall),
		logging.WithFieldsFromContextAndCallMeta(requestFields),
		logging.WithDisableLoggingFields(
			logging.SystemTag[0], logging.ComponentFieldKey, logging.ServiceFieldKey, logging.MethodTypeFieldKey),
	)
}

// logCalls builds no line for a read unless it is wanted, since reads come by the thousand.
func (c *interceptorChain) logCalls() grpc.UnaryServerInterceptor {
	logWrite, logRead := c.logger(writeLevel), c.logger(readLevel)
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		switch request.(type) {
		case *externalgrpc.NodeGroupIncreaseSizeRequest, *externalgrpc.NodeGroupDecreaseTargetSizeRequest,
			*externalgrpc.NodeGroupDeleteNodesRequest:
			return logWrite(ctx, request, info, handler)
		}
		if c.log.Enabled(ctx, slog.LevelDebug) {
			return logRead(ctx, request, info, handler)
		}
		return handler(ctx, request)
	}
}

func readLevel(codes.Code) logging.Level { return logging.LevelDebug }

func writeLevel(code codes.Code) logging.Level {
	if code == codes.OK {
		return logging.LevelInfo
	}
	return logging.LevelWarn
}

func requestFields(_ context.Context, call interceptors.CallMeta) logging.Fields {
	var fields logging.Fields
	if request, ok := call.ReqOrNil.(interface{ GetId() string }); ok {
		fields = append(fields, "group", text.Clip(request.GetId(), maxEcho))
	}
	switch request := call.ReqOrNil.(type) {
	case interface{ GetDelta() int32 }:
		fields = append(fields, "delta", request.GetDelta())
	case *externalgrpc.NodeGroupDeleteNodesRequest:
		fields = append(fields, "nodes", len(request.GetNodes()))
	case *externalgrpc.NodeGroupForNodeRequest:
		fields = append(fields, "providerID", text.Clip(request.GetNode().GetProviderID(), maxEcho))
	}
	return fields
}
