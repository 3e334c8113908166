package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// version is stamped in by -ldflags "-X main.version=...".
var version string

// upcoming names a build that the go command gave no version, as with -buildvcs=false.
// It follows the first heading of CHANGELOG.md.
const upcoming = "v0.2.0-devel"

// currentVersion falls back on what the go command knew of the checkout.
func currentVersion() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		return versionOf(build)
	}
	return upcoming
}

// versionOf adds the commit, unless the module's version already names it.
func versionOf(build *debug.BuildInfo) string {
	name, dirty := strings.CutSuffix(build.Main.Version, "+dirty")
	if name == "" || name == "(devel)" {
		name = upcoming
	}
	for _, setting := range build.Settings {
		// A pseudo-version has twelve characters of the commit.
		if commit := fmt.Sprintf("%.12s", setting.Value); setting.Key == "vcs.revision" && !strings.Contains(name, commit) {
			name += "-" + commit
		}
		dirty = dirty || setting == debug.BuildSetting{Key: "vcs.modified", Value: "true"}
	}
	if dirty {
		name += "+dirty"
	}
	return name
}

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "scaleshim %s %s %s/%s\n", currentVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
