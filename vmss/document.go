package vmss

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/scaleshim/scaleshim/internal/text"
)

// maxDocument is far above any real azure.json, which has about 3 KB.
const maxDocument = 1 << 20

// document is a JSON object of settings, read as people write them. It holds
// secrets, so its errors give places and keys, and never the text.
type document struct {
	path string
	// values holds every occurrence of a key, by its lower-case spelling.
	values map[string][]json.RawMessage
}

func readDocument(path string) (document, error) {
	file, err := os.Open(path)
	if err != nil {
		return document{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxDocument+1))
	if err != nil {
		return document{}, err
	}
	if len(data) > maxDocument {
		return document{}, fmt.Errorf("%s is larger than 1 MiB: is it the right file?", path)
	}
	return parseDocument(path, data)
}

func parseDocument(path string, data []byte) (document, error) {
	data, err := text.Decode(data)
	if err != nil {
		return document{}, fmt.Errorf("%s is not UTF-8 or UTF-16 text: %w", path, err)
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return document{}, fmt.Errorf("%s is empty: want a JSON object", path)
	}
	var whole json.RawMessage
	if syntax, bad := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &whole)); bad {
		line := 1 + bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n"))
		return document{}, fmt.Errorf("%s is not valid JSON at line %d: "+
			"look for a comment, a trailing comma, a missing bracket or a quote other than \"", path, line)
	}
	d := document{path: path, values: make(map[string][]json.RawMessage)}
	decoder := json.NewDecoder(bytes.NewReader(whole))
	err = eachMember(decoder, func(key string) error {
		var value json.RawMessage
		key = strings.ToLower(strings.TrimSpace(key))
		err := decoder.Decode(&value)
		d.values[key] = append(d.values[key], value)
		return err
	})
	if err != nil {
		return document{}, fmt.Errorf("%s: %w", path, err)
	}
	return d, nil
}

// get returns a string, number or boolean as text, or "" if there is none.
func (d document) get(key string) (string, error) {
	var found string
	for i, raw := range d.values[strings.ToLower(key)] {
		value := string(raw)
		switch raw[0] {
		case '{', '[':
			return "", fmt.Errorf("%s in %s is a list or an object: want a single value", key, d.path)
		case '"', 'n':
			value = ""
			if err := json.Unmarshal(raw, &value); err != nil {
				return "", fmt.Errorf("%s in %s: %w", key, d.path, err)
			}
		}
		if value = strings.TrimSpace(value); i > 0 && value != found {
			return "", fmt.Errorf("%s is in %s twice, with different values: keep one", key, d.path)
		}
		found = value
	}
	return found, nil
}
