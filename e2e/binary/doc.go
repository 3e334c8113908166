// Package binary tests the scaleshim binary as an operator runs it, on the
// simulated clouds. Only the manual's examples need another program, grpcurl.
package binary
