package sim

import (
	"io"
	"net/http"
	"net/http/httptest"
)

// Transport hands requests straight to a handler. It lets the real SDKs run in
// virtual time, where a socket would keep the clock from moving.
type Transport struct {
	Handler http.Handler
}

// RoundTrip implements http.RoundTripper. As on a real server, a handler drops
// the connection by panicking with http.ErrAbortHandler.
func (t Transport) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	served := req.Clone(req.Context())
	if served.Body == nil {
		served.Body = http.NoBody
	}
	defer func() {
		_ = served.Body.Close()
		switch cause := recover(); cause {
		case nil:
		case http.ErrAbortHandler:
			resp, err = nil, io.ErrUnexpectedEOF
		default:
			panic(cause)
		}
	}()
	recorder := httptest.NewRecorder()
	t.Handler.ServeHTTP(recorder, served)
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	resp = recorder.Result()
	resp.Request = req
	return resp, nil
}
