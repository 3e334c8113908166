// Package text turns outside bytes, a user's file or a cloud's message, into text
// that is safe to parse, keep and send.
package text

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Clip returns at most limit bytes of s, as valid UTF-8. A clipped text is copied,
// so that the long original does not stay in memory.
func Clip(s string, limit int) string {
	if len(s) > limit {
		s = strings.Clone(s[:limit])
	}
	return strings.ToValidUTF8(s, "")
}

// Decode returns a file's contents without a byte-order mark, and as UTF-8 if the
// mark says UTF-16. Windows editors add the mark, and PowerShell writes UTF-16.
func Decode(file []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	return decoded, err
}
