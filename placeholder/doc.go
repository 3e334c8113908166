// Package placeholder decides what the autoscaler is told about one node group: its target,
// a placeholder for each machine that is missing, the errors and the deadlines.
//
// A View does no I/O and reads no clock. It knows the cloud only through Sync, and cannot
// make it do anything. The terms, and the rules that comments cite by name, are in
// docs/architecture.md.
//
// # One machine, from the request to its Node
//
// The autoscaler asks for one more machine. [View.PlanIncrease] first looks for capacity that is
// on its way already, and that the caller can adopt (adoption.go). If there is none, the cloud is
// asked, and [View.Increased] opens a slot. The slot counts in the target, and is listed as a
// placeholder. It holds a claim: who is waiting for it, and what each caller has been shown of it.
//
// Every reading of the cloud ends in [View.Sync]. When one has a new machine, the machine takes the
// slot's claim and the slot closes (slots.go), so the target stays as it is. When the autoscaler asks
// about the machine's Node, [View.NoteNode] registers the machine. The request has been met once that
// Node is usable (usable.go). Until then, a Node that the autoscaler would misjudge is held back (holdback.go).
//
// # When it does not come
//
// Sync puts the cloud's reason on the slot (failure.go). If the cloud gives none, the slot fails at its
// deadline (deadline.go). [View.ShowInstances] lists the error, once the machines that did come have
// joined (partialfill.go). The autoscaler then backs the group off and deletes the placeholder, and
// [View.Release] closes the slot. An autoscaler that deletes it and does not back off owes a backoff
// (backoff.go).
//
// The autoscaler deletes an instance that has an error without draining it. So the rule above all
// others is that a registered machine is never listed with one.
//
// # Questions and notes
//
// What a caller is told depends on what it has been told before. Each of its calls therefore has two
// halves: a Note method records the call, and a question gives the answer and changes nothing.
// ShowInstances is both, since the listing itself is what has to be recorded.
package placeholder
