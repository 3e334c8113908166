package camodel

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// Call is one finished RPC.
type Call struct {
	Started, Ended time.Time
	// Request has the RPC's own request type. Response is nil if Err is not.
	Request, Response proto.Message
	Err               error
}

// Deleted returns the provider IDs that a NodeGroupDeleteNodes call named,
// whatever its result: those of real Nodes, and those of invented ones.
func (c Call) Deleted() (genuine, invented []string) {
	request, _ := c.Request.(*externalgrpc.NodeGroupDeleteNodesRequest)
	for _, node := range request.GetNodes() {
		if _, ok := node.GetAnnotations()[inventedAnnotation]; ok {
			invented = append(invented, node.GetProviderID())
		} else {
			genuine = append(genuine, node.GetProviderID())
		}
	}
	return genuine, invented
}

// Event is something that an autoscaler decided. A real one logs the same.
type Event struct {
	At    time.Time
	Kind  Kind
	Group string
	Text  string
}

// Kind is a kind of Event.
type Kind int

// The kinds of event.
const (
	LoopStarted Kind = iota
	// LoopAborted has the cause as its Text.
	LoopAborted
	// Asked precedes an increase of Group, and has the size aimed at as its Text.
	Asked
	// BackedOff has the error code as its Text.
	BackedOff
	// Told has the Text of a Kubernetes event, which is what a user gets to see.
	Told
	// ScaledDown has the name of the Node chosen for removal as its Text.
	ScaledDown
)
