// Package bench measures the scaleshim binary over loopback TCP, on the simulated
// clouds. It asserts no speed. docs/performance.md has the method and the figures.
package bench
