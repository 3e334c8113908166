package cache

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var errDown = errors.New("down")

func giving(value int, err error) func() (int, error) {
	return func() (int, error) {
		time.Sleep(time.Second)
		return value, err
	}
}

func want(t *testing.T, value int, err error) func(int, error) {
	return func(got int, gotErr error) {
		t.Helper()
		if got != value || !errors.Is(gotErr, err) {
			t.Errorf("got %d, %v; want %d, %v", got, gotErr, value, err)
		}
	}
}

func TestCallersShareAnAnswerUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ctx := Cache[string, int]{KeepFor: time.Minute}, t.Context()
		go func() { want(t, 1, nil)(c.Get(ctx, "a", giving(1, nil))) }()
		synctest.Wait()
		want(t, 1, nil)(c.Get(ctx, "a", giving(2, nil)))
		want(t, 3, nil)(c.Get(ctx, "b", giving(3, nil)))
		want(t, 1, nil)(c.Get(ctx, "a", giving(4, nil)))
		time.Sleep(time.Minute)
		want(t, 5, nil)(c.Get(ctx, "a", giving(5, nil)))
		if len(c.answers) != 1 || len(c.attempts) != 0 {
			t.Errorf("it still holds %v and %v", c.answers, c.attempts)
		}
	})
}

func TestAFailedRefreshLeavesTheOlderAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ctx := Cache[string, int]{KeepFor: time.Hour, KeepErrorsFor: time.Second}, t.Context()
		want(t, 1, nil)(c.Get(ctx, "a", giving(1, nil)))
		want(t, 0, errDown)(c.GetFresh(ctx, "a", 0, giving(0, errDown)))
		want(t, 0, errDown)(c.GetFresh(ctx, "a", 0, giving(2, nil)))
		want(t, 1, nil)(c.Get(ctx, "a", giving(3, nil)))
		time.Sleep(time.Second)
		want(t, 4, nil)(c.GetFresh(ctx, "a", 0, giving(4, nil)))
	})
}

func TestAPanicReleasesTheWaitersAndIsNotKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ctx := Cache[string, int]{KeepFor: time.Hour}, t.Context()
		var running sync.WaitGroup
		running.Go(func() {
			defer func() {
				if cause := recover(); cause != "bug" {
					t.Errorf("the caller recovered %v", cause)
				}
			}()
			_, _ = c.Get(ctx, "a", func() (int, error) {
				time.Sleep(time.Second)
				panic("bug")
			})
		})
		synctest.Wait()
		want(t, 0, errPanicked)(c.Get(ctx, "a", giving(1, nil)))
		running.Wait()
		want(t, 2, nil)(c.Get(ctx, "a", giving(2, nil)))
	})
}

func TestOneCallerThatGivesUpFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := Cache[string, int]{KeepFor: time.Hour, KeepErrorsFor: time.Hour}
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for range 2 { // One runs the lookup, and the other waits for it.
			go func() {
				want(t, 0, context.DeadlineExceeded)(c.Get(brief, "a", func() (int, error) {
					<-brief.Done()
					return 0, brief.Err()
				}))
			}()
		}
		synctest.Wait()
		want(t, 1, nil)(c.Get(t.Context(), "a", giving(1, nil)))
	})
}
