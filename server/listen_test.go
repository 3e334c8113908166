package server_test

import (
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
)

func TestOnlyADeadProcessesSocketIsReplaced(t *testing.T) {
	t.Chdir(t.TempDir()) // The test's name would make the path too long.
	listen := func(address string) (net.Listener, error) { return server.Options{}.Listen(address) }
	first := must(listen("unix:grpc.sock"))(t)
	if _, err := listen("unix:grpc.sock"); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("a second server gets %v", err)
	}
	first.(*net.UnixListener).SetUnlinkOnClose(false)
	if err := errors.Join(first.Close(), must(listen("unix:grpc.sock"))(t).Close(), os.WriteFile("notes", []byte("keep"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]string{"unix:notes": "is not a socket", "unix:": "such as unix:/", "unix:@open-to-all": "such as unix:/"} {
		if _, err := listen(address); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", address, err)
		}
	}
	if kept := must(os.ReadFile("notes"))(t); string(kept) != "keep" {
		t.Errorf("the file now holds %q", kept)
	}
}

func TestOnlyAnAutoscalerGetsTheShortReplyForNoOptions(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.startWith(h.backend(), server.Options{})
		current := &pb.NodeGroupAutoscalingOptions{MaxNodeProvisionDuration: durationpb.New(time.Hour)}
		legacy := &pb.NodeGroupAutoscalingOptions{MaxNodeProvisionTime: &pb.LegacyDuration{Duration: int64(time.Hour)}}
		for _, c := range []struct {
			defaults *pb.NodeGroupAutoscalingOptions
			want     codes.Code
		}{{current, codes.OK}, {current, codes.OK}, {current, codes.Unimplemented}, {legacy, codes.OK}} {
			_, err := h.NodeGroupGetOptions(t.Context(), &pb.NodeGroupAutoscalingOptionsRequest{Id: "a", Defaults: c.defaults})
			wantStatus(t, err, c.want, "")
			must(h.Refresh(t.Context(), &pb.RefreshRequest{}))(t)
		}
		if _, metrics := h.get("/metrics"); strings.Contains(metrics, "Unimplemented") {
			t.Error("the short reply is counted as an error")
		}
	})
}
