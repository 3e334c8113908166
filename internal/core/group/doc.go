// Package group is one node group as a state machine. Step takes an event, and returns what to do
// about it.
//
// It does no I/O, starts no goroutines and reads no clock, so a run can be replayed exactly.
//
// A group has three parts, which do not know each other: the view (what the autoscaler is told),
// the capacity (what the cloud has, and the next write) and the parking lot. The last two share
// the group's turns at the cloud, and its book of pending deletes.
//
// Each step applies the event, and then does two things until neither has anything left:
//
//	settle    passes outcomes on to the requests, and the supply on to the view
//	advance   moves each request on, and asks the capacity and the lot for their next calls
package group
