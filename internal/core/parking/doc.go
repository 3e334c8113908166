// Package parking follows a group's machines from deallocation to their next start. To the other
// parts, a machine on that way is just supply.Idle.
//
// It does no I/O and reads no clock. The rules are in docs/architecture.md.
//
// # One machine
//
//	on        It works. An order in the removal.Book asks for it to be parked (park.go).
//	parking   The cloud has accepted that, or the caller has been told so. It may still have power.
//	parked    It has no power. Its old Node is deleted (node.go), and it may be retired (retire.go).
//	starting  An increase has started it (start.go). With power it is on again, as a new machine.
//
// Others can stop and start machines too, and a new process remembers nothing. So each reading
// decides afresh what a machine counts as, from its power and its Node (follow.go).
package parking
