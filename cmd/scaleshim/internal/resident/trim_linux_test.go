package resident

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyPagesThatTheFileCanRestoreAreGivenUp(t *testing.T) {
	const smaps = `1000-2000 r-xp 00000000 fe:00 7      /my bin/shim
Anonymous:             0 kB
2000-3000 r--p 00001000 fe:00 7      /my bin/shim
Rss:                   4 kB
Anonymous:             0 kB
3000-4000 r--p 00002000 fe:00 7      /my bin/shim
Anonymous:             4 kB
4000-5000 rw-p 00003000 fe:00 7      /my bin/shim
Anonymous:             0 kB
5000-6000 r--p 00000000 00:00 0
Anonymous:             0 kB
6000-7000 r-xp 00000000 fe:00 8      /lib/libc.so.6
Anonymous:             0 kB
`
	if got, want := unchanged(smaps, "/my bin/shim"), []region{{0x1000, 0x2000}, {0x2000, 0x3000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

// A file of the test's own stands for the program, whose pages would come back too soon to see.
func TestPagesLeaveAndComeBackUnchanged(t *testing.T) {
	content := bytes.Repeat([]byte("code"), 1<<18)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	path := filepath.Join(dir, "program")
	check(t, os.WriteFile(path, content, 0o600))
	file, err := os.Open(path)
	check(t, err)
	defer file.Close()
	mapped, err := unix.Mmap(int(file.Fd()), 0, len(content), unix.PROT_READ, unix.MAP_PRIVATE)
	check(t, err)
	defer func() { check(t, unix.Munmap(mapped)) }()

	rss := regexp.MustCompile(`(?s)` + regexp.QuoteMeta(path) + `\n.*?Rss: +(\d+) kB`)
	for range 2 {
		if !bytes.Equal(mapped, content) {
			t.Fatal("the pages have changed")
		}
		check(t, trim(path))
		smaps, err := os.ReadFile("/proc/self/smaps")
		check(t, err)
		if got := string(rss.FindSubmatch(smaps)[1]); got != "0" {
			t.Errorf("%s kB are still resident", got)
		}
	}
	check(t, Trim())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
