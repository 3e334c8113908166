package main

import "testing"

func TestWhyTakesAPodWithOrWithoutItsNamespace(t *testing.T) {
	for arg, want := range map[string][2]string{"web-1": {"", "web-1"}, "team/web.v2": {"team", "web.v2"}} {
		if got, err := parsePod(arg); err != nil || [2]string{got.GetNamespace(), got.GetName()} != want {
			t.Errorf("%s: got %v and the error %v", arg, got, err)
		}
	}
	for _, bad := range []string{"", "/web", "team/", "a/b/c", "web 1", "\x1b[2J"} {
		if _, err := parsePod(bad); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}
