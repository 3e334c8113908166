package statusview

import (
	"bytes"
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
)

// JSON returns a reply as grpcurl -emit-defaults names it, on one line or indented.
func JSON(reply proto.Message, oneLine bool) (string, error) {
	encoded, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(reply)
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
