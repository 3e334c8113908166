// Package bench measures scaleshim on the simulated clouds. Its benchmarks run the binary, and
// assert no speed. Its tests run in virtual time, and do. docs/performance.md has the method and the figures.
package bench
