package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// mismatch is the decoder's error for a value of the wrong kind. It names YAML's tags and Go's
// types, which mean nothing to the file's author.
var mismatch = regexp.MustCompile("^(line \\d+): cannot unmarshal (\\S+)(?: `(.*)`)? into (.+)$")

// explain rewords the first fault in an error of the decoder.
func explain(err error) error {
	first, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "yaml: unmarshal errors:\n  "), "\n")
	match := mismatch.FindStringSubmatch(first)
	if match == nil {
		return errors.New(first)
	}
	line, tag, value, wanted := match[1], match[2], match[3], kindOf(match[4])
	found := value
	switch tag {
	case "!!seq":
		found = aList
	case "!!map":
		found = aMapping
	case "!!str":
		found = fmt.Sprintf("the text %q", value)
		if fitsUnquoted(value, wanted) {
			found += ": remove the quotes"
		}
	}
	return fmt.Errorf("%s: want %s, not %s", line, wanted, found)
}

const (
	aList    = "a list"
	aMapping = "a mapping"
	aText    = "a text"
	aNumber  = "a number"
	aTruth   = "true or false"
)

func kindOf(goType string) string {
	switch name := strings.TrimRight(goType, "0123456789"); {
	case strings.HasPrefix(name, "[]"):
		return aList
	case name == "string":
		return aText
	case name == "bool":
		return aTruth
	case name == "int", name == "uint", name == "float":
		return aNumber
	}
	return aMapping
}

func fitsUnquoted(value, wanted string) bool {
	if wanted == aTruth {
		return value == "true" || value == "false"
	}
	_, err := strconv.ParseFloat(value, 64)
	return wanted == aNumber && err == nil
}
