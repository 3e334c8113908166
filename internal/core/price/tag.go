package price

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/scaleshim/scaleshim/cloud"
)

// TagName is the tag that sets a group's price.
const TagName = "scaleshim-hourly-price"

// maxTagged is above any machine's price in any currency that the clouds list.
const maxTagged = 1e6

// tagValue has no comma, since 1,250 is two different numbers around the world.
var tagValue = regexp.MustCompile(`(?i)^\$?\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*(?:usd)?\s*(?:/\s*(?:h|hr|hour))?$`)

// letters is a tag's name without its case and its punctuation.
func letters(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// DecodeTag recognises the price tag, and near misses so that they are reported.
func DecodeTag(name, value string) (tag cloud.Tag, relevant bool) {
	plain := letters(name)
	return cloud.Tag{Kind: cloud.PriceTag, Key: name, Value: value, Source: name},
		strings.Contains(plain, "scaleshim") && strings.Contains(plain, "price")
}

// Tagged is what a group's tags say of its price.
type Tagged struct {
	// Present says that there is a price tag, and Valid that one gave Hourly.
	Present, Valid bool
	Hourly         float64
	Findings       []cloud.Finding
}

// ReadTags takes the dearest of several spellings of the tag.
func ReadTags(tags []cloud.Tag) (t Tagged) {
	for _, tag := range tags {
		if tag.Kind != cloud.PriceTag {
			continue
		}
		t.Present = true
		hourly, err := parseTag(tag)
		if err != nil {
			t.warn(fmt.Sprintf("the tag %q is ignored: %v", tag.Source, err), "correct the tag or remove it")
			continue
		}
		if t.Valid && hourly != t.Hourly {
			t.warn(fmt.Sprintf("the tag %q disagrees with another price tag, and the higher price is used", tag.Source), "remove one of them")
		}
		t.Valid, t.Hourly = true, max(t.Hourly, hourly)
	}
	return t
}

func (t *Tagged) warn(problem, remedy string) {
	t.Findings = append(t.Findings, cloud.Finding{Severity: cloud.Warning, Problem: problem, Remedy: remedy})
}

func parseTag(tag cloud.Tag) (float64, error) {
	if letters(tag.Key) != letters(TagName) {
		return 0, errors.New("the tag that sets a price is " + TagName)
	}
	if match := tagValue.FindStringSubmatch(strings.TrimSpace(tag.Value)); match != nil {
		if hourly, err := strconv.ParseFloat(match[1], 64); err == nil && hourly <= maxTagged {
			return hourly, nil
		}
	}
	return 0, fmt.Errorf("%q is not a price for one machine and hour, such as 0.096", tag.Value)
}
