package armapi

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

func FuzzErrorReply(f *testing.F) {
	f.Add(409, []byte(`{"error":{"code":"OperationNotAllowed","message":"over quota"}}`), "7")
	f.Add(429, []byte(`{"code":"OperationNotAllowed","message":"quota","details":[{"code":"TooManyRequests"}]}`), "Fri, 31 Dec 2100 23:59:59 GMT")
	f.Add(502, []byte(`<html>`), "99999999999999999999")
	f.Fuzz(func(t *testing.T, status int, body []byte, wait string) {
		err := newReplyError(&http.Response{StatusCode: status, Body: io.NopCloser(bytes.NewReader(body))}, "")
		failure := err.Body.Failure()
		if shown := failure.Code + failure.Message; failure.Code == "" || len(shown) > 2*text.MaxLine || !utf8.ValidString(shown) || strings.Contains(shown, "\n") {
			t.Errorf("the failure %+v is not fit to show", *failure)
		}
		if !err.Conclusive() && len(err.Unwrap()) > 0 {
			t.Errorf("status %d is taken to have had no effect: %v", status, err)
		}
		if d := RetryAfter(http.Header{"Retry-After": {wait}, "Date": {"Sat, 01 Jan 2000 00:00:00 GMT"}}); d < time.Second || d > maxHold {
			t.Errorf("Retry-After %q means %v", wait, d)
		}
	})
}
