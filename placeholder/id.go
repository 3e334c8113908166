package placeholder

import (
	"strconv"
	"strings"
)

// scheme sets placeholder IDs apart from those of every cloud.
const scheme = "scaleshim://"

// nextID returns an ID that no view has used: scaleshim://GROUP/EPOCH-SERIAL.
func (v *View) nextID() string {
	v.issued++
	return scheme + v.config.Group + "/" + v.config.Epoch + "-" + strconv.FormatUint(v.issued, 10)
}

// GroupOf returns the group that a placeholder ID names. It needs no view, so
// that IDs from before a restart still resolve.
func GroupOf(id string) (group string, ok bool) {
	rest, ok := strings.CutPrefix(id, scheme)
	// A group's name may itself hold slashes.
	end := strings.LastIndexByte(rest, '/')
	if !ok || end <= 0 || end == len(rest)-1 {
		return "", false
	}
	return rest[:end], true
}
