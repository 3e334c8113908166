package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
)

const root = "../.."

// shell runs a script at the top of the repository, with an empty directory in $OUT.
func shell(t *testing.T, out, script string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stderr = root, append(os.Environ(), "OUT="+out, "SYFT_CHECK_FOR_APP_UPDATE=false"), &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, output, &complaints)
	}
	return strings.TrimSpace(string(output))
}

func TestTheImagesBinaryRunsTheDemo(t *testing.T) {
	cluster.RequirePrograms(t, "goreleaser", "syft", "buildah", "jq", "helm")
	if runtime.GOOS+"/"+runtime.GOARCH != "linux/amd64" {
		t.Skip("it builds for linux/amd64 alone")
	}
	out := t.TempDir()
	// A copy keeps the user's own dist.
	shell(t, out, `git clone --quiet --no-checkout . "$OUT/src" && git ls-files --cached --others --exclude-standard |
		tar --create --ignore-failed-read --files-from - | tar --extract --directory "$OUT/src"
		cd "$OUT/src" && AMD64_ONLY=1 make dist && cd dist && sha256sum --check checksums.txt`)

	const follow = `cd "$OUT/src/dist/image"; blob() { cat "blobs/${1/://}"; }
		index=$(jq -r '.manifests[0].digest' index.json)
		image=$(blob "$index" | jq -r '.manifests[] | select(.platform.architecture == "amd64") | .digest')
		`
	shell(t, out, follow+`mkdir "$OUT/files"; for layer in $(blob "$image" | jq -r '.layers[].digest'); do blob "$layer" | tar -xz -C "$OUT/files"; done`)
	config := shell(t, out, follow+`blob "$(blob "$image" | jq -r .config.digest)" | jq -c '.config | [.User, .Entrypoint, .Env]'`)
	if want := `["65532:65532",["scaleshim"],["PATH=/usr/local/bin"]]`; config != want {
		t.Errorf("the image has %s, want %s", config, want)
	}
	binary := filepath.Join(out, "files/usr/local/bin/scaleshim")
	for script, want := range map[string]string{
		binary + " demo --exit":                              "InsufficientInstanceCapacity",
		binary + " version":                                  shell(t, out, "git rev-parse --short=7 HEAD"),
		`cat "$OUT/files/etc/ssl/certs/ca-certificates.crt"`: "BEGIN CERTIFICATE",
		`cat "$OUT"/src/dist/*.sbom.json`:                    "google.golang.org/grpc",
		`tar -tf "$OUT"/src/dist/*.tar.gz`:                   "deploy/chart/values.schema.json",
		`helm show chart "$OUT"/src/dist/chart/*.tgz`:        shell(t, out, "git rev-parse --short=7 HEAD"),
	} {
		if got := shell(t, out, script); !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%.2000s", script, want, got)
		}
	}
}

func TestTheWorkflowsPassActionlint(t *testing.T) {
	cluster.RequirePrograms(t, "actionlint")
	shell(t, "", "actionlint .github/workflows/ci.yaml .github/workflows/release.yaml")
}
