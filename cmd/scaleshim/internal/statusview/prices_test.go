package statusview

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scaleshim/scaleshim/proto/debug"
)

func TestPricesHaveATableOnlyWhileTheyAreOn(t *testing.T) {
	status := &debug.StatusResponse{Groups: []*debug.Group{{Id: "a", MaxSize: 1}}}
	if got := Table(status); strings.Contains(got, "PRICE") {
		t.Errorf("prices are off, and the table is:\n%s", got)
	}
	status.Groups[0].Price = &debug.Price{Hourly: 0.096, Source: "spot", Age: durationpb.New(time.Minute)}
	if got := Table(status); !regexp.MustCompile(`a +0.096 +spot +1m0s`).MatchString(got) {
		t.Errorf("the price is not in:\n%s", got)
	}
}
