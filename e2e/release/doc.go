// Package release checks what make dist builds, and the workflows that would publish it.
//
// A test skips if a program is missing; with E2E_REQUIRE set it fails instead.
package release
