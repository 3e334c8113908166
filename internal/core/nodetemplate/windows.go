package nodetemplate

// WindowsBuild is the value of the label node.kubernetes.io/windows-build on a
// release of Windows Server, such as "2022", or "" for one that is not known.
func WindowsBuild(release string) string {
	return map[string]string{"2019": "10.0.17763", "2022": "10.0.20348", "2025": "10.0.26100"}[release]
}
