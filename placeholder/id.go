package placeholder

import (
	"strconv"
	"strings"
)

// scheme sets placeholder IDs apart from those of every cloud.
const scheme = "scaleshim://"

// nextID returns an ID that no ledger has used: scaleshim://GROUP/EPOCH-SERIAL.
func (l *Ledger) nextID() string {
	l.issued++
	return scheme + l.config.Group + "/" + l.config.Epoch + "-" + strconv.FormatUint(l.issued, 10)
}

// GroupOf returns the group that a placeholder ID names. It needs no ledger, so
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

// Key is the form in which machines' provider IDs are compared. Azure spells one
// ID differently from API to API.
func Key(providerID string) string { return strings.ToLower(providerID) }
