package resident

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Trim unmaps the pages of the program's own code and constants. Those that are still
// needed come back from the page cache when they are next used.
func Trim() error {
	program, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return err
	}
	return trim(program)
}

func trim(program string) error {
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return err
	}
	for _, r := range unchanged(string(smaps), program) {
		if _, _, errno := unix.Syscall(unix.SYS_MADVISE, r.start, r.end-r.start, unix.MADV_DONTNEED); errno != 0 {
			return fmt.Errorf("madvise: %w", errno)
		}
	}
	return nil
}

type region struct{ start, end uintptr }

// unchanged finds the read-only mappings of a file that hold no private copy of a page.
// Such a copy, as a loader's relocation or a debugger's breakpoint makes, would be lost.
func unchanged(smaps, file string) (regions []region) {
	var candidate *region
	for line := range strings.Lines(smaps) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			candidate = nil
			if (fields[1] == "r-xp" || fields[1] == "r--p") && strings.HasSuffix(line, " "+file+"\n") {
				candidate = parseRegion(fields[0])
			}
		case fields[0] == "Anonymous:" && fields[1] == "0" && candidate != nil:
			regions = append(regions, *candidate)
		}
	}
	return regions
}

func parseRegion(text string) *region {
	first, second, _ := strings.Cut(text, "-")
	start, startErr := strconv.ParseUint(first, 16, strconv.IntSize)
	end, endErr := strconv.ParseUint(second, 16, strconv.IntSize)
	if startErr != nil || endErr != nil {
		return nil
	}
	return &region{uintptr(start), uintptr(end)}
}
