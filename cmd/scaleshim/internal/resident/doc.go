// Package resident keeps the parts of the program that only start it from staying in
// the process's memory.
package resident
