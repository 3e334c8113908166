package deploy

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

const (
	namespace   = "kube-system"
	clusterName = "test"
	image       = "registry.example/scaleshim:test"
	imageFlag   = "--image=" + image
)

var (
	blank  = regexp.MustCompile(`YOUR_[A-Z_]+`)
	blanks = map[string]string{
		"YOUR_IMAGE":           image,
		"YOUR_CLUSTER":         clusterName,
		"YOUR_REGION":          awssim.Region,
		"YOUR_ROLE_ARN":        "arn:aws:iam::111122223333:role/scaleshim",
		"YOUR_CLIENT_ID":       armsim.ClientID,
		"YOUR_SUBSCRIPTION_ID": armsim.SubscriptionID,
		"YOUR_RESOURCE_GROUP":  armsim.ResourceGroup,
	}
)

// repoPath takes a path from the top of the repository.
func repoPath(path string) string { return filepath.Join("..", "..", path) }

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// filledIn returns a file of deploy/ as a user would apply it.
func filledIn(t *testing.T, name string) string {
	t.Helper()
	return blank.ReplaceAllStringFunc(read(t, repoPath("deploy/"+name)), func(word string) string {
		if blanks[word] == "" {
			t.Fatalf("deploy/%s has a blank that the tests cannot fill: %s", name, word)
		}
		return blanks[word]
	})
}

// object decodes the one object of a kind from a stream of YAML documents.
func object[T any](t *testing.T, documents, kind string) T {
	t.Helper()
	var found []T
	for document := range strings.SplitSeq(documents, "\n---\n") {
		var head metav1.TypeMeta
		check(t, yaml.Unmarshal([]byte(document), &head))
		if head.Kind == kind {
			var one T
			check(t, yaml.Unmarshal([]byte(document), &one))
			found = append(found, one)
		}
	}
	if len(found) != 1 {
		t.Fatalf("found %d objects of kind %s, want 1", len(found), kind)
	}
	return found[0]
}

// try returns a program's output, and its complaints apart.
func try(input, program string, args ...string) (output, complaints string, err error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	stdout, err := cmd.Output()
	return string(stdout), stderr.String(), err
}

func run(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	output, complaints, err := try(input, program, args...)
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, output, complaints)
	}
	return output
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
