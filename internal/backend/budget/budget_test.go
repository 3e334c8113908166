package budget

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestPollingPaysForUrgentCalls(t *testing.T) {
	for _, tc := range []struct {
		name   string
		urgent int
		want   time.Duration
	}{
		{"within the burst", 4, 0},
		{"overdrawn", 14, 2 * time.Second},
		{"debt is capped", 10_000, maxDebt + 200*time.Millisecond},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, start := New(5, 5), time.Now()
				for range tc.urgent {
					b.Spend()
				}
				if err := b.Wait(t.Context()); err != nil {
					t.Fatal(err)
				}
				if got := time.Since(start).Round(time.Millisecond); got != tc.want {
					t.Errorf("waited %v, want %v", got, tc.want)
				}
			})
		})
	}
}
