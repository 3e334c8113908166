package main

import (
	"bytes"
	"cmp"
	"os"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/scaleshim/scaleshim/server"
)

func execute(t *testing.T, args ...string) (string, error) {
	var out bytes.Buffer
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&out)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

// Each of these is refused before a backend exists.
func TestABadCommandLineNamesItsFault(t *testing.T) {
	const valid = "serve --cloud-provider=aws --nodes=0:1:a "
	for line, fault := range map[string]string{
		"serve":                                     "--cloud-provider is required",
		"doctor":                                    "--cloud-provider is required",
		"serve --cloud-provider=gce":                "one of aws, azure",
		"serve --cloud-provider=AWS":                "no group to serve",
		valid + "--call-budget=-1":                  "above zero",
		valid + "--call-budget=NaN":                 "above zero",
		valid + "--address=:8086":                   "not a loopback address",
		valid + "--tls-cert=c":                      "needs all of",
		valid + "--partial-fill-wait=-1s":           "cannot be negative",
		valid + "--registration-timeout=-1s":        "cannot be negative",
		valid + "--max-parked=-1":                   "--max-parked is -1",
		valid + "--max-parked-age=0":                "--max-parked-age is 0s",
		valid + "--kubeconfig=absent":               "--kubeconfig=absent cannot be used",
		valid + "--log-format=xml":                  "one of text, json",
		valid + "--scan-interval=10s":               "see scaleshim serve --help",
		valid + "stray":                             "unknown command",
		"demo --address=:0":                         "not a loopback address",
		"inject":                                    "--image is required",
		"inject --image=scaleshim:":                 "must be a name",
		"inject --image=scaleshim ca.yaml":          "use < ca.yaml",
		"doctor --from-server --server-tls-ca=ca":   "needs all of --server-tls-cert",
		valid + "--read-only --scale-in-protection": "drop one or the other",
		"events --since=yesterday":                  "such as 90m",
		"events --since=-1h":                        "such as 90m",
		"events a b":                                "at most 1",
		"status -o yaml":                            "one of table, json",
		"status --tls-ca=ca":                        "needs all of",
	} {
		if _, err := execute(t, strings.Fields(line)...); err == nil || !strings.Contains(err.Error(), fault) {
			t.Errorf("%q gives %v, want %q", line, err, fault)
		}
	}
}

func TestTheParkingFlagsReachTheServer(t *testing.T) {
	for line, want := range map[string]server.Parking{
		"":                                   {Max: server.DefaultMaxParked, MaxAge: server.DefaultMaxParkedAge},
		"--max-parked=0 --max-parked-age=1h": {MaxAge: time.Hour},
	} {
		var (
			flags serveFlags
			cmd   cobra.Command
		)
		flags.addTo(&cmd)
		if err := cmp.Or(cmd.ParseFlags(strings.Fields("--cloud-provider=azure --nodes=0:1:a "+line)), flags.prepare()); err != nil {
			t.Fatal(err)
		}
		if got := flags.server.Parking; got.Nodes == nil || got.Max != want.Max || got.MaxAge != want.MaxAge {
			t.Errorf("%q gives %+v", line, got)
		}
	}
}

func TestFlagValuesAreCompleted(t *testing.T) {
	if out, err := execute(t, "__complete", "serve", "--cloud-provider", ""); err != nil || !strings.HasPrefix(out, "aws\nazure\n") {
		t.Errorf("got %q (%v)", out, err)
	}
}

func TestTheVersionNamesTheCommit(t *testing.T) {
	const commit = "0123456789abcdef0123456789abcdef01234567"
	for _, c := range []struct{ module, modified, want string }{
		{"(devel)", "false", upcoming + "-0123456789ab"},
		{"(devel)", "true", upcoming + "-0123456789ab+dirty"},
		{"v1.2.0", "false", "v1.2.0-0123456789ab"},
		{"v0.0.0-20260101000000-0123456789ab+dirty", "true", "v0.0.0-20260101000000-0123456789ab+dirty"},
	} {
		build := &debug.BuildInfo{
			Main:     debug.Module{Version: c.module},
			Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: commit}, {Key: "vcs.modified", Value: c.modified}},
		}
		if got := versionOf(build); got != c.want {
			t.Errorf("%s gives %s, want %s", c.module, got, c.want)
		}
	}
}

func TestABuildWithoutGitNamesTheUpcomingVersion(t *testing.T) {
	log, err := os.ReadFile("../../CHANGELOG.md")
	_, newest, _ := strings.Cut(string(log), "\n## ")
	if got := versionOf(&debug.BuildInfo{}); err != nil || !strings.HasPrefix(newest, strings.TrimSuffix(got, "-devel")) {
		t.Errorf("the version is %s, and the changelog starts with %.20q (%v)", got, newest, err)
	}
}
