package server

import (
	"errors"
	"unicode/utf8"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// codec is the protobuf codec, except that it reads only what we use of a Node.
// Labels and annotations are most of the cost of the commonest call, and a request
// of a few megabytes of empty Nodes would unpack to most of a gigabyte.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(protocodec.Name)} }

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	if reply, paced := message.(*pacedReply); paced {
		return reply.marshal()
	}
	return c.CodecV2.Marshal(message)
}

func (c codec) Unmarshal(data mem.BufferSlice, message any) error {
	var field fieldReader
	switch request := message.(type) {
	case *externalgrpc.NodeGroupForNodeRequest:
		field = func(number protowire.Number, value []byte) error {
			if number != 1 {
				return nil
			}
			if request.Node == nil {
				request.Node = new(externalgrpc.ExternalGrpcNode)
			}
			return readNode(request.Node, value)
		}
	case *externalgrpc.NodeGroupDeleteNodesRequest:
		field = func(number protowire.Number, value []byte) error {
			switch {
			case number == 2:
				return readString(&request.Id, value)
			case number != 1 || len(request.Nodes) > maxNodesPerDelete: // One too many is enough for a refusal.
				return nil
			}
			node := new(externalgrpc.ExternalGrpcNode)
			request.Nodes = append(request.Nodes, node)
			return readNode(node, value)
		}
	case *externalgrpc.PricingNodePriceRequest:
		field = func(number protowire.Number, value []byte) error { return readNodePriceField(request, number, value) }
	default:
		return c.CodecV2.Unmarshal(data, message)
	}
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	return readFields(buffer.ReadOnlyData(), field)
}

func readNodePriceField(request *externalgrpc.PricingNodePriceRequest, number protowire.Number, value []byte) error {
	switch number {
	case 1:
		if request.Node == nil {
			request.Node = new(externalgrpc.ExternalGrpcNode)
		}
		return readNode(request.Node, value)
	case 2:
		return readTime(&request.StartTime, value)
	case 3:
		return readTime(&request.EndTime, value)
	case 4:
		return readTime(&request.StartTimestamp, value)
	case 5:
		return readTime(&request.EndTimestamp, value)
	}
	return nil
}

func readTime(target **timestamppb.Timestamp, value []byte) error {
	if *target == nil {
		*target = new(timestamppb.Timestamp)
	}
	return proto.UnmarshalOptions{Merge: true, DiscardUnknown: true}.Unmarshal(value, *target)
}

func readNode(node *externalgrpc.ExternalGrpcNode, data []byte) error {
	return readFields(data, func(number protowire.Number, value []byte) error {
		switch number {
		case 1:
			return readString(&node.ProviderID, value)
		case 2:
			return readString(&node.Name, value)
		case 4:
			return readAnnotation(node, value)
		}
		return nil
	})
}

// readAnnotation keeps only the key that marks an invented Node.
func readAnnotation(node *externalgrpc.ExternalGrpcNode, entry []byte) error {
	var marked bool
	err := readFields(entry, func(number protowire.Number, value []byte) error {
		if number == 1 {
			marked = string(value) == inventedAnnotation
		}
		return nil
	})
	if marked && node.Annotations == nil {
		node.Annotations = map[string]string{inventedAnnotation: ""}
	}
	return err
}

func readString(target *string, value []byte) error {
	if !utf8.Valid(value) {
		return errors.New("a string is not UTF-8")
	}
	*target = string(value)
	return nil
}

// fieldReader is handed each string and each nested message of a message.
type fieldReader func(number protowire.Number, value []byte) error

func readFields(data []byte, read fieldReader) error {
	for len(data) > 0 {
		number, kind, n := protowire.ConsumeTag(data)
		if n < 0 {
			return protowire.ParseError(n)
		}
		data = data[n:]
		if n = protowire.ConsumeFieldValue(number, kind, data); n < 0 {
			return protowire.ParseError(n)
		}
		if kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(data)
			if err := read(number, value); err != nil {
				return err
			}
		}
		data = data[n:]
	}
	return nil
}
