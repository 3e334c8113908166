package server

import (
	"math"
)

const (
	// maxNodesPerDelete is twice the largest supported cluster, and maxRequestBytes
	// holds that many of the Nodes that the autoscaler invents.
	maxNodesPerDelete = 10000
	maxRequestBytes   = 8 << 20

	// maxMessagesPerListing is shared among a listing's errors, so that the reply
	// stays below the 4 MiB that the autoscaler accepts.
	maxMessagesPerListing = 1 << 20
	// maxErrorText keeps a status inside the headers that clients accept.
	maxErrorText = 2000
	// maxEcho bounds a caller's text in logs and errors. No real ID is as long.
	maxEcho = 512
)

// size is a count as the wire carries it. A cloud's maximum may not fit.
func size(n int) int32 { return int32(min(max(n, 0), math.MaxInt32)) }
