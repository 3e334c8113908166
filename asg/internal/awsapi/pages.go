package awsapi

import (
	"context"
	"fmt"
	"iter"

	"github.com/scaleshim/scaleshim/internal/backend/budget"
)

// paginator is any of the SDK's.
type paginator[Page, Option any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...Option) (Page, error)
}

// Pages yields a listing's pages, each admitted by the gate, and ends at the first
// error. A token that comes twice is one: the SDK would follow it for ever, or take
// half of the listing for the whole.
func Pages[Page, Option any](
	ctx context.Context, a Action, budget *budget.Budget, admit Gate, p paginator[Page, Option], token func(Page) *string,
) iter.Seq2[Page, error] {
	next := func(ctx context.Context, _ struct{}, options ...Option) (Page, error) {
		return p.NextPage(ctx, options...)
	}
	return func(yield func(Page, error) bool) {
		followed := map[string]bool{}
		for p.HasMorePages() {
			var page Page
			err := admit(ctx)
			if err == nil {
				page, err = Call(ctx, a, budget, next, struct{}{})
			}
			if err == nil && p.HasMorePages() {
				if followed[*token(page)] {
					err = fmt.Errorf("%s: the reply repeats a page token, so the listing would never end", a)
				}
				followed[*token(page)] = true
			}
			if !yield(page, err) || err != nil {
				return
			}
		}
	}
}

// A Gate admits one call to the budget.
type Gate func(context.Context) error
