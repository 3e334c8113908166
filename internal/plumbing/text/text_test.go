package text_test

import (
	"testing"

	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

func TestClipKeepsWholeCharacters(t *testing.T) {
	for long, want := range map[string]string{"abc": "abc", "abcdef": "abcd", "ab€": "ab", "a\xffb": "ab"} {
		if got := text.Clip(long, 4); got != want {
			t.Errorf("%q is clipped to %q, want %q", long, got, want)
		}
	}
}

func TestDecodeFollowsTheByteOrderMark(t *testing.T) {
	for _, file := range []string{"é", "\ufeffé", "\xff\xfe\xe9\x00", "\xfe\xff\x00\xe9"} {
		if got, err := text.Decode([]byte(file)); string(got) != "é" || err != nil {
			t.Errorf("%q is decoded to %q (%v)", file, got, err)
		}
	}
}
