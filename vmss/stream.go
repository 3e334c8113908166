package vmss

import (
	"encoding/json"
	"errors"
	"io"
)

// page is one reply to a listing.
type page[T any] struct {
	items    []T
	nextLink string
}

// decodePage holds one item's JSON in memory at a time. A region's catalogue is
// megabytes in one page, and a VM is 6 KB of which 200 bytes matter.
func decodePage[T any](body io.Reader) (page[T], error) {
	var (
		p        page[T]
		hasItems bool
	)
	decoder := json.NewDecoder(body)
	err := eachMember(decoder, func(key string) error {
		switch key {
		case "nextLink":
			return decoder.Decode(&p.nextLink)
		case "value":
			hasItems = true
			return within(decoder, '[', func() error {
				var item T
				err := decoder.Decode(&item)
				p.items = append(p.items, item)
				return err
			})
		}
		return decoder.Decode(&json.RawMessage{})
	})
	if err == nil && !hasItems {
		// Taken for an empty list, this would say that every VM has gone.
		err = errors.New(`the listing has no "value"`)
	}
	return p, err
}

// eachMember walks a JSON object. visit has to consume the member's value.
func eachMember(decoder *json.Decoder, visit func(key string) error) error {
	return within(decoder, '{', func() error {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		return visit(key)
	})
}

// within calls next until the object or array that opens here is used up.
func within(decoder *json.Decoder, opening json.Delim, next func() error) error {
	token, err := decoder.Token()
	if err != nil {
		return err
	}
	if token != opening {
		return errors.New("want JSON that opens with " + opening.String())
	}
	for decoder.More() {
		if err := next(); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
