package server

import (
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// codec is gRPC's own, but it counts the nodes of a delete before it unpacks them. An empty
// node is two bytes on the wire and a hundred in memory.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(protocodec.Name)} }

func (c codec) Unmarshal(data mem.BufferSlice, message any) error {
	// One field of a delete is the group, and the rest are nodes.
	if request, isDelete := message.(*pb.NodeGroupDeleteNodesRequest); isDelete && countFields(data.Materialize()) > 1+maxNodesPerDelete {
		request.Nodes = make([]*pb.ExternalGrpcNode, 1+maxNodesPerDelete) // The handler refuses this many.
		return nil
	}
	return c.CodecV2.Unmarshal(data, message)
}

// countFields stops at a field that is malformed, where decoding fails too.
func countFields(message []byte) (fields int) {
	for ; len(message) > 0; fields++ {
		_, _, length := protowire.ConsumeField(message)
		if length < 0 {
			break
		}
		message = message[length:]
	}
	return fields
}
