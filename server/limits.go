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
	// maxPodBytes is etcd's default limit on an object.
	maxPodBytes = 1536 << 10

	// maxMessagesPerListing is shared among a listing's errors, so that the reply
	// stays below the 4 MiB that the autoscaler accepts.
	maxMessagesPerListing = 1 << 20
	// maxErrorText keeps a status inside the headers that clients accept.
	maxErrorText = 2000
	// maxEcho bounds a caller's text in logs and errors. No real ID is as long.
	maxEcho = 512
)

// The callers are in the same pod or hold a certificate, so these guard against mistakes.
const (
	// Further connections wait to be accepted, and further calls of a connection wait in its client.
	maxConnections        = 256
	maxCallsPerConnection = 256
	maxHeaderBytes        = 16 << 10
	handshakeWithin       = 10 * time.Second

	// maxReceiving requests are read at a time, and one of each connection.
	maxReceiving          = 3
	slowCallerAfter       = 2 * time.Second
	maxStreamRequestBytes = 16 << 10

	// maxScrapes bounds the replies of /metrics that are held for slow readers.
	maxScrapes = 8
)

// size is a count as the wire carries it. A cloud's maximum may not fit.
func size(n int) int32 { return int32(min(max(n, 0), math.MaxInt32)) }
