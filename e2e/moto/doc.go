// Package moto runs scaleshim against moto, an AWS that others wrote. It checks
// the wire format, discovery, templates and the happy path; moto cannot fail a
// launch, so the rest is left to the simulator.
//
// The tests skip unless moto_server is on PATH; with E2E_REQUIRE set they fail
// instead.
package moto
