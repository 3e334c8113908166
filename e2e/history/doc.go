// Package history holds the fault histories: random runs of the real server and
// backends between a model of the autoscaler and a simulated cloud, in virtual
// time. docs/guarantees.md says what they check.
//
// A failure prints its seed and the shrunken history. Saved under testdata with a
// name that says what went wrong, the history becomes a test of its own.
package history
