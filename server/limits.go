package server

import (
	"math"
	"time"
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

// These bound what callers together can make the process hold, to well below the
// 256 MiB of the manifests. One autoscaler reaches none of those that refuse a call.
const (
	// Further connections wait to be accepted, and further calls of a connection
	// wait in its client. Calls beyond maxCalls are refused.
	maxConnections        = 256
	maxCallsPerConnection = 256
	maxCalls              = 2 * maxCallsPerConnection
	maxHeaderBytes        = 16 << 10
	handshakeWithin       = 10 * time.Second

	// maxReading requests are read at a time, each of which may be of the largest
	// size, and maxListings of a connection's are answered at a time. A caller that
	// stalls loses its turn after turnLasts, if another is waiting.
	maxReading    = 3
	maxListings   = 2
	turnLasts     = 5 * time.Second
	idleStreamFor = time.Second
	// maxHeldBytes is shared by the running calls whose requests are not small.
	maxHeldBytes      = 32 << 20
	smallRequestBytes = 16 << 10

	// maxScrapes bounds the replies of /metrics that are held for slow readers.
	maxScrapes = 8
)

// size is a count as the wire carries it. A cloud's maximum may not fit.
func size(n int) int32 { return int32(min(max(n, 0), math.MaxInt32)) }
