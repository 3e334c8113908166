package azconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// maxValue is the longest path that Linux takes. Errors quote some values.
const maxValue = 4096

// document is a JSON object of settings, read as people write them. It holds
// secrets, so its errors give places and keys, and never the text.
type document struct {
	path string
	// values holds every occurrence of a key, by its lower-case spelling.
	values map[string][]json.RawMessage
}

func readDocument(path string) (document, error) {
	data, err := text.ReadFile(path, text.MaxFile)
	if err != nil {
		return document{}, err
	}
	return parseDocument(path, data)
}

func parseDocument(path string, data []byte) (document, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return document{}, fmt.Errorf("%s is empty: want a JSON object", path)
	}
	if format := otherFormat(data); format != "" {
		return document{}, fmt.Errorf("%s is %s", path, format)
	}
	var whole json.RawMessage
	if syntax, bad := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &whole)); bad {
		line := 1 + bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n"))
		return document{}, fmt.Errorf("%s is not valid JSON at line %d: "+
			"look for a comment, a trailing comma, a missing bracket or a quote other than \"", path, line)
	}
	d := document{path: path, values: make(map[string][]json.RawMessage)}
	decoder := json.NewDecoder(bytes.NewReader(whole))
	// A map would hide a key that is there twice. The text is valid, so no token can fail.
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return document{}, fmt.Errorf("%s: want JSON that opens with {", path)
	}
	for decoder.More() {
		name, _ := decoder.Token()
		var value json.RawMessage
		_ = decoder.Decode(&value)
		key := strings.ToLower(strings.TrimSpace(fmt.Sprint(name)))
		d.values[key] = append(d.values[key], value)
	}
	return d, nil
}

// These tell other formats by their first line that is no comment.
var (
	yamlOpening = regexp.MustCompile(`^(\s*#.*\n)*\s*(---|%YAML|[\w.-]+ *:(\s|$))`)
	iniOpening  = regexp.MustCompile(`^(\s*[#;].*\n)*\s*\[[A-Za-z][^\]\n]*\]`)
	grpcAddress = regexp.MustCompile(`(?m)^address *:`)
)

// otherFormat names the format of a file that was never meant to be JSON, and the remedy. It is
// empty for any other.
func otherFormat(data []byte) string {
	switch {
	case yamlOpening.Match(data) && grpcAddress.Match(data):
		return "the YAML file with the gRPC address, which is for Cluster Autoscaler's own --cloud-config: give scaleshim azure.json"
	case yamlOpening.Match(data):
		return `YAML, and only JSON is read, as by the in-tree provider: write it as {"key": "value", ...}`
	case iniOpening.Match(data):
		return "an INI file, which is for --cloud-provider=aws: give azure.json"
	}
	return ""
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
		value = strings.TrimSpace(value)
		if len(value) > maxValue {
			return "", fmt.Errorf("%s in %s is longer than %d bytes", key, d.path, maxValue)
		}
		if i > 0 && value != found {
			return "", fmt.Errorf("%s is in %s twice, with different values: keep one", key, d.path)
		}
		found = value
	}
	return found, nil
}
