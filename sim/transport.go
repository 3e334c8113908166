package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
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
	reply := recorder{header: http.Header{}}
	t.Handler.ServeHTTP(&reply, served)
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	status := cmp.Or(reply.status, http.StatusOK)
	return &http.Response{
		StatusCode: status, Status: fmt.Sprintf("%d %s", status, http.StatusText(status)),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: reply.header, Body: io.NopCloser(&reply.Buffer), ContentLength: -1, Request: req,
	}, nil
}

// recorder stands in for httptest's, which the demo would otherwise link into the binary.
type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) { r.status = cmp.Or(r.status, status) }
