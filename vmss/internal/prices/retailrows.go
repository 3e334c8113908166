package prices

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// windowsProduct allows for a long name that has been cut short, such as "... Srs Win".
var windowsProduct = regexp.MustCompile(`(?i)windows|\bwin(d|do|dow)?\b`)

// retailRow is one item of the Retail Prices API.
type retailRow struct {
	RetailPrice                               float64
	UnitOfMeasure, Type, SKUName, ProductName string
	// EffectiveStartDate is in UTC, so later dates sort later.
	EffectiveStartDate string
}

// retailSize is the rows in force for one size in one region.
type retailSize struct {
	rows map[retailKind]retailRow
	asOf time.Time
}

type retailKind struct{ windows, spot bool }

type retailRates struct{ regular, spot float64 }

// add keeps the newest row of each kind, and of equally new ones the dearest.
func (z *retailSize) add(row retailRow) {
	product, sku := strings.ToLower(strings.ReplaceAll(row.ProductName, " ", "")), strings.ToLower(row.SKUName)
	starts, _ := time.Parse(time.RFC3339, row.EffectiveStartDate) // A row with no date is in force.
	if row.RetailPrice <= 0 || row.UnitOfMeasure != "1 Hour" || row.Type != "" && row.Type != "Consumption" || starts.After(z.asOf) ||
		strings.Contains(sku, "low priority") || strings.Contains(product, "cloudservices") {
		return
	}
	kind := retailKind{windows: windowsProduct.MatchString(row.ProductName), spot: slices.Contains(strings.Fields(sku), "spot")}
	kept := z.rows[kind]
	if row.EffectiveStartDate > kept.EffectiveStartDate || row.EffectiveStartDate == kept.EffectiveStartDate && row.RetailPrice > kept.RetailPrice {
		if z.rows == nil {
			z.rows = make(map[retailKind]retailRow)
		}
		z.rows[kind] = row
	}
}

func (z *retailSize) rates(windows bool, mix cloud.Mix) (rates retailRates, err error) {
	if mix.HasOnDemand() {
		if rates.regular = z.rows[retailKind{windows, false}].RetailPrice; rates.regular == 0 {
			return rates, fmt.Errorf("a regular price is %w in Azure's list", cloud.ErrNotFound)
		}
	}
	if mix.HasSpot() {
		if rates.spot = z.rows[retailKind{windows, true}].RetailPrice; rates.spot == 0 {
			return rates, fmt.Errorf("a spot price is %w in Azure's list", cloud.ErrNotFound)
		}
	}
	return rates, nil
}
