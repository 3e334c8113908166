package server

import (
	"bytes"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

func decode(data []byte, message proto.Message) error {
	return newCodec().Unmarshal(mem.BufferSlice{mem.SliceBuffer(data)}, message)
}

// FuzzCodec holds the codec to what the protobuf library makes of the same bytes.
func FuzzCodec(f *testing.F) {
	for _, node := range []*pb.ExternalGrpcNode{
		{ProviderID: "aws:///z/i-1", Name: "n", Labels: map[string]string{inventedAnnotation: "a label"}, Annotations: map[string]string{"a": inventedAnnotation}},
		{ProviderID: "aws:///z/i-1", Name: "n", Annotations: map[string]string{"a": "b", inventedAnnotation: ""}},
		{},
	} {
		seed, err := proto.Marshal(&pb.NodeGroupDeleteNodesRequest{Id: "g", Nodes: []*pb.ExternalGrpcNode{node, {Name: "second"}}})
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want pb.NodeGroupDeleteNodesRequest
		err := decode(data, &got)
		if proto.Unmarshal(data, &want) != nil || len(want.GetNodes()) > maxNodesPerDelete {
			return // The codec need not find fault with what it skips.
		}
		if err != nil || got.GetId() != want.GetId() || len(got.GetNodes()) != len(want.GetNodes()) {
			t.Fatalf("read %v (%v), want %v", &got, err, &want)
		}
		for i, node := range want.GetNodes() {
			if nodeOf(got.GetNodes()[i]) != nodeOf(node) {
				t.Errorf("read %v, want %v", got.GetNodes()[i], node)
			}
		}
		var gotOne, wantOne pb.NodeGroupForNodeRequest
		if err := decode(data, &gotOne); err != nil || proto.Unmarshal(data, &wantOne) != nil || nodeOf(gotOne.GetNode()) != nodeOf(wantOne.GetNode()) {
			t.Errorf("read %v (%v), want %v", &gotOne, err, &wantOne)
		}
	})
}

func TestMillionsOfEmptyNodesAreNotUnpacked(t *testing.T) {
	var request pb.NodeGroupDeleteNodesRequest
	emptyNode := []byte{1<<3 | 2, 0}
	if err := decode(bytes.Repeat(emptyNode, maxRequestBytes/2), &request); err != nil || len(request.GetNodes()) != maxNodesPerDelete+1 {
		t.Errorf("unpacked %d nodes (%v)", len(request.GetNodes()), err)
	}
}
