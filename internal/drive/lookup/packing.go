package lookup

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
)

// All groups share a ConfigMap of 1 MiB, and feature discovery gives each a hundred labels that are much alike.
const (
	// maxPlain is the longest record that is stored as it is, for people to read.
	maxPlain = 800
	// maxUnpacked is more than the labels of any Node.
	maxUnpacked = 1 << 20
)

// packed is the stored form of a longer one.
type packed struct {
	Gzip []byte `json:"gzip"`
}

// pack returns the form in which to store what was learned.
func pack(learned json.RawMessage) json.RawMessage {
	if len(learned) <= maxPlain {
		return learned
	}
	// Neither a buffer nor this type can fail.
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, _ = writer.Write(learned)
	_ = writer.Close()
	stored, _ := json.Marshal(packed{buffer.Bytes()})
	return stored
}

// unpack undoes pack. It returns nil for a record that is damaged.
func unpack(stored json.RawMessage) json.RawMessage {
	var p packed
	if json.Unmarshal(stored, &p) != nil || p.Gzip == nil {
		return stored
	}
	reader, err := gzip.NewReader(bytes.NewReader(p.Gzip))
	if err != nil {
		return nil
	}
	learned, err := io.ReadAll(io.LimitReader(reader, maxUnpacked))
	if err != nil {
		return nil
	}
	return learned
}
