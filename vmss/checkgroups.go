package vmss

import "github.com/scaleshim/scaleshim/vmss/internal/azconfig"

// CheckGroups says why New would refuse Options.Nodes or Options.Discovery.
func CheckGroups(nodes, specs []string) error {
	_, err := parseDiscovery(nodes, specs)
	return err
}

// CheckVMType says why New would refuse that value of ARM_VM_TYPE.
func CheckVMType(vmType string) error { return azconfig.CheckVMType(vmType) }
