package armapi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"
)

// maxPages ends a listing whose links are ever new.
const maxPages = 2000

// spaces spells a space in a query as Resource Manager wants it.
var spaces = strings.NewReplacer(" ", "%20")

// FollowPages calls read with first, and then with each link that it returns, until one is empty.
func FollowPages(first string, most int, read func(link string) (next string, err error)) (err error) {
	followed := map[string]bool{}
	for link := first; link != ""; {
		if followed[link] || len(followed) == most {
			return errors.New("the listing does not end")
		}
		followed[link] = true
		link, err = read(link)
		if err != nil {
			return err
		}
		link = spaces.Replace(link)
	}
	return nil
}

// Page is one reply to a listing of Resource Manager.
type Page[T any] struct {
	Value    []T
	NextLink string
	// Date is Azure's clock at the reply.
	Date time.Time `json:"-"`
}

func (p *Page[T]) decode(body io.Reader) error {
	if err := into(p)(body); err != nil {
		return err
	}
	if p.Value == nil {
		// Taken for an empty list, this would say that every VM has gone.
		return errors.New(`the listing has no "value"`)
	}
	return nil
}

// ReadPage reads a listing's first URL, or a link from one of its pages.
func ReadPage[T any](ctx context.Context, c *Client, what Call, link string) (Page[T], error) {
	target, err := c.follow(link)
	if err != nil {
		return Page[T]{}, err
	}
	var page Page[T]
	date, err := c.get(ctx, what, target, page.decode)
	page.Date = date
	return page, err
}

// listAll reads every page, and returns Azure's clock at the first.
func listAll[T any](ctx context.Context, c *Client, what Call, target string) (items []T, date time.Time, err error) {
	err = FollowPages(target, maxPages, func(link string) (string, error) {
		page, err := ReadPage[T](ctx, c, what, link)
		items, date = append(items, page.Value...), cmp.Or(date, page.Date)
		return page.NextLink, err
	})
	if err != nil {
		return nil, date, err
	}
	return items, date, nil
}
