// Package permit says what each call to a cloud is for, so that a policy can leave out the rest.
package permit

// Use is a set of purposes.
type Use uint8

// The purposes of calls.
const (
	Read Use = 1 << iota
	Price
	Scale
	Protect
	Park

	// None is for a call that anyone may make, or that serve never makes.
	None Use = 0
	// Writes are those that change a group.
	Writes = Scale | Protect | Park
)
