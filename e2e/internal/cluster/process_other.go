//go:build !linux

package cluster

import "os/exec"

// dieWithParent needs a feature that only Linux has.
func dieWithParent(*exec.Cmd) {}
