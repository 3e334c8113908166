// Package text turns outside bytes, a user's file or a cloud's message, into text
// that is safe to parse, keep and send.
package text

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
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

// MaxLine is the most of a cloud's message that is kept, in bytes.
const MaxLine = 1024

// OneLine returns a short copy of a message that may be long and have line breaks.
func OneLine(message string) string { return strings.Join(strings.Fields(Clip(message, MaxLine)), " ") }

// Decode returns a file's contents without a byte-order mark, and as UTF-8 if the
// mark says UTF-16. Windows editors add the mark, and PowerShell writes UTF-16.
func Decode(file []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	return decoded, err
}

// MaxFile is the most that a Secret or a ConfigMap can hold.
const MaxFile = 1 << 20

// ReadFile reads and decodes a file of settings or keys. It stops at limit bytes, so
// that a wrong path, such as a log's or a device's, gets a quick refusal.
func ReadFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > limit:
		line := 1 + bytes.Count(data[:limit], []byte("\n"))
		return nil, fmt.Errorf("%s is larger than %d KiB, from line %d on: is it the right file?", path, limit>>10, line)
	}
	return Decode(data)
}

// ContainsAny reports whether any of the parts is in s.
func ContainsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

// MaxMessage is the most bytes of a cloud's words that a log line or a status carries.
const MaxMessage = 2000

// Brief is an error's text, cut to that.
func Brief(err error) string { return Clip(err.Error(), MaxMessage) }
