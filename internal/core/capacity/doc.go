// Package capacity keeps what the cloud has and should have for one group, and decides each call
// that changes it. It is the only code that can make the cloud pick a victim.
//
// It does no I/O and reads no clock. Its owner feeds it readings with Observe, makes the calls
// that Next hands out, and reports their results to Done. The words are those of
// docs/architecture.md, and the faults are those of docs/guarantees.md.
//
// # The danger
//
// A cloud ends machines of its own choice when they outnumber the size. So a write is safe if it
// cannot leave the size below the machines, or if the cloud could then pick none that is working.
// That is hard to know: readings lag, they can omit a machine, and a launch can be on its way.
//
// A reading is one look at the group: from a listing of all groups, a poll, or a read for a write.
// The read before a Remove or a repair has the purpose cloud.Grow too.
//
// # The parts
//
//	roster    which machines there are. A member stays one while listings omit it
//	belief    what the size is. Our own write outranks readings that may be older
//	gap       what the members leave of the size, and how much of that anybody wants
//	doubt     whether there may be a machine that we have never been shown
//	shield    the flags that keep the cloud from picking our members during a Lower, or a weighted Grow
//	watch     the minute after a write, in which a repair may be needed
//
// All but the doubt have an invariant, which Check tests. How clouds differ is in supply.Habits. A
// launch or a change crosses a write if it happens too late for the write's reading to show it.
//
// # One Grow
//
// The size is 5, and Buy asks for one more machine (grow.go).
//
//  1. Next hands out a read, and Observe takes in the 5.
//  2. Next hands out the write of 6. The belief is now unsure, and no other write follows.
//  3. Done has the reply. The belief is 6, a reading of 5 is known to be stale, and the gap is one
//     slot. If the reply is lost, readings settle whether the write has landed.
//  4. On AWS, the watch lasts a minute.
//
// A Grow only adds, so it is safe unless the 5 was wrong. It cannot be from before our own last
// write, because of the belief. It can be from before an operator's 12. Azure then refuses the
// write for its version. On AWS seven machines appear, the size has room for one, and the repair
// raises it to 12 (repair.go). On Azure a Grow also does any Lower that is due, under that one's rules.
//
// With mixed weights the sixth machine may count for two, and AWS could end a small one for the
// excess. So flags for the small members come between steps 1 and 2, and are cleared once a reading
// shows the gap filled and the repair done, or after a minute (overshoot.go).
//
// # One Remove
//
// An order in the removal.Book names a member (remove.go).
//
//  1. Next hands out a read.
//  2. If the cloud is replacing machines launch-first, the order is promised, and waits.
//  3. Next hands out the delete, with the decrement. The order is sent.
//  4. Done has the reply. The order is accepted, the member has left, and the belief is one less.
//  5. On AWS, the watch lasts a minute.
//
// The machine and its place go together, so it is safe unless the place has passed to a
// replacement. That is why it waits. Where it cannot, or the machine is unhealthy or unlisted, the
// delete keeps the size, which at worst buys a spare. Azure needs none of this, since it replaces
// nothing and lowers the size by itself.
//
// In a group whose size counts weights, the machines can overshoot it. An Absorb may then come
// first: it raises the size to match them, so that the decrement leaves room for the rest.
//
// # One Lower
//
// The size is 6, five machines run, and Release has written the missing one off (lower.go).
//
//  1. Nothing happens while a member is unlisted, or there is doubt. The gap might be a machine.
//     Nor does it while flags may be another pod's (predecessor.go).
//  2. Next hands out a read, and then flags for the five. The note has them first.
//  3. Once a reading shows all five flagged, Next hands out the write of 5.
//  4. The shield holds for as long as a launch can cross the write and cost a machine. A machine
//     that comes meanwhile is flagged too, or else the 6 is restored (latecomers.go).
//  5. Once a later reading calls for no repair, Next hands out the call that clears the flags.
//
// AWS may have been launching the sixth. It can then pick only that one, even if we die, and the
// repair keeps it if we live. Azure needs no flags: it launches only during an operation, and
// refuses the write if one has begun since the read.
package capacity
