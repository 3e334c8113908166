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
//
// # Finer points of the rules
//
//   - Errors. Attempts are dated by the cloud's clock. A later attempt withdraws an error that the autoscaler
//     has not seen yet. A machine that the cloud refuses to delete loses its error for five minutes, or the
//     autoscaler would stall on it.
//   - Claims. A machine takes the oldest slot, or on Azure the newest. Two machines in a row that end before
//     they join are a failure. So is a size that the cloud rolls back with no error, if someone is waiting for
//     the slot.
//   - The deadline. Own capacity fails a loop earlier, so that our reason comes before the autoscaler's own
//     timeout. Other machines get no deadline: they may be working under another provider ID. If a set-up step
//     fails on a running machine, the machine still has until its deadline, unless that step is known to
//     prevent joining.
//   - Owed backoff. None is owed if a machine registers first, if the autoscaler awaits capacity of its own in
//     the group, or if it only adopts machines that are booting. A machine that was older than the provision
//     time when first listed owes none: it may have lost its Node. An increase is also refused if the listing
//     after it would show an old error for the first time.
//   - Adoption takes over slots that the cloud is still filling, and machines younger than the provision time.
//     A machine counts until the client has known it as usable for a minute, or has waited half of that time
//     for it. In a loop in which the client deletes unregistered instances that are already gone, as much of
//     its own capacity counts too, since its cache is stale.
//   - The handover ends when nothing is left to adopt, or after two loops without an increase. The client's
//     first Refresh has the cloud listed again, and waits up to 3 s. No group may grow until every group has
//     been read, and machines without Nodes have been dated, or for a minute.
//   - Outlines. The set's Nodes are known by their provider IDs. It is read at once if it has fewer Nodes than
//     its capacity, and before any request.
//   - Holding back is for a Node that lacks a device, is older than its launch, or whose group has options. It
//     ends a loop after the Node is usable, at its deadline, at a refused decrease, or if the Node has the GPU
//     label.
//   - The options window is open if a Node has joined within 15 minutes, or any is held back. If the group's
//     provision time is the longer, capacity that the autoscaler would give up on meanwhile is left out of its
//     listing.
package placeholder
