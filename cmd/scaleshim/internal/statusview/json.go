package statusview

import (
	"bytes"
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/proto/debug"
)

// JSON returns the status as grpcurl -emit-defaults names it, on one line or indented.
func JSON(status *debug.StatusResponse, oneLine bool) (string, error) {
	encoded, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(status)
	if err != nil {
		return "", err
	}
	// protojson varies its spacing from build to build, on purpose.
	var spaced bytes.Buffer
	if oneLine {
		err = json.Compact(&spaced, encoded)
	} else {
		err = json.Indent(&spaced, encoded, "", "  ")
	}
	return terminal.JSON(spaced.String()) + "\n", err
}
