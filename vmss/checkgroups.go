package vmss

// CheckGroups says why New would refuse Options.Nodes or Options.Discovery.
func CheckGroups(nodes, specs []string) error {
	_, err := parseDiscovery(nodes, specs)
	return err
}
