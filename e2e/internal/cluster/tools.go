package cluster

import (
	"os"
	"os/exec"
	"testing"
)

// RequirePrograms skips the test unless all are on PATH. If E2E_REQUIRE is set it
// fails it instead.
func RequirePrograms(t testing.TB, programs ...string) {
	t.Helper()
	var missing []string
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program+" on PATH")
		}
	}
	skipIfMissing(t, missing)
}

// RequireVariable returns an environment variable's value. Without one it skips or
// fails the test, as RequirePrograms does.
func RequireVariable(t testing.TB, name, meaning string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		skipIfMissing(t, []string{name + ", " + meaning})
	}
	return value
}
