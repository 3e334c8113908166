// Package parking follows a group's machines from deallocation to their next start. To the other
// parts, a machine on that way is just supply.Idle.
//
// It does no I/O and reads no clock.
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
//
// # The rules
//
//   - Parking. A scale-down parks a machine if it is healthy and current, its Node is Ready and has the
//     autoscaler's taint, and the group has room under the cap. Any other is deleted. If Kubernetes does not
//     answer, an autoscaler is trusted to have set the taint. A machine counts as parked if it is deallocated
//     and its Node is gone or has the taint. It is in neither the target nor the listing, and its Node maps to
//     no group. It is still a member. A new process takes one for parked until it has seen the Node. A
//     deallocation that the cloud drops is sent twice more while the taint stays, and then as a delete.
//   - The old Node is deleted while an autoscaler is looping, if a fresh read shows the same machine fully
//     deallocated, and a fresh look shows its provider ID and the taint on a Node that is not Ready. Its UID
//     and resource version are preconditions.
//   - Starts. An increase first starts machines whose Nodes it has just seen to be gone, and then raises the
//     size by the rest. Once a start is sent, the increase succeeds, and what fails becomes the error of its
//     own slots, never of an earlier launch's. A machine is a placeholder until it has power. If its start
//     fails it is parked again, so the slot is rolled back and its release writes nothing off. It rests for 4
//     minutes, and for 40 after a second failure. A start that the cloud drops is sent once more.
//   - Retirement. A parked machine is deleted by ID if it is on an old model, too old, above the cap, or has
//     failed three starts.
package parking
