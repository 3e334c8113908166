package learn_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/learn"
)

// BenchmarkALargeGroup has 5,000 Nodes with 30 labels each.
func BenchmarkALargeGroup(b *testing.B) {
	var labels strings.Builder
	for i := range 30 {
		fmt.Fprintf(&labels, "example.com/label-%d=value ", i)
	}
	p := newPool(b)
	for range 5000 {
		p.add(time.Hour, true, labels.String())
	}
	b.Run("first look", func(b *testing.B) {
		for b.Loop() {
			p.learner = &learn.Learner{}
			p.observe()
		}
	})
	b.Run("one Node has changed", func(b *testing.B) {
		for b.Loop() {
			p.change(0, "")
		}
	})
}
