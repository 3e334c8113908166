package prices

import (
	"encoding/json"
	"testing"

	"github.com/scaleshim/scaleshim/asg/internal/shape"
)

func TestAPriceIsReadInThePartitionsCurrency(t *testing.T) {
	for _, prices := range []string{`{"USD":"0.5"}`, `{"CNY":"0.5"}`, `{"EUR":"0.5"}`, `{"USD":"0.0","CNY":"0.5"}`, `{"CNY":"3.5","USD":"0.5"}`} {
		var row productRow
		err := json.Unmarshal([]byte(`{"terms":{"OnDemand":{"a":{"priceDimensions":{"b":{"unit":"Hrs","pricePerUnit":`+prices+`}}}}}}`), &row)
		if err != nil || row.hourly() != 0.5 {
			t.Errorf("%s gives %v (%v)", prices, row.hourly(), err)
		}
	}
}

func TestProtectionGoesByThePriceOfAUnitOfCapacity(t *testing.T) {
	quotes := []quote{{shape.Offer{Units: 2}, 0.10}, {shape.Offer{Units: 16}, 0.88}, {shape.Offer{Units: 32}, 3}}
	if got := dearestWithin(quotes, 1.2*baseline(quotes)); got != 0.88 {
		t.Errorf("got %v, want the price of the 16 CPUs", got)
	}
}
