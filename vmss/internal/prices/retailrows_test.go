package prices

import (
	"testing"
	"time"
)

func TestTheKindOfARowIsReadFromItsNames(t *testing.T) {
	for names, want := range map[[2]string]retailKind{
		{"Virtual Machines NCCadsH100v5 Srs Win", "NCC40ads H100 v5"}:      {windows: true},
		{"Virtual Machines NCCadsH100v5 Srs Win", "NCC40ads H100 v5 Spot"}: {windows: true, spot: true},
		{"Virtual Machines NCCadsH100v5 Srs", "NCC40ads H100 v5"}:          {},
		{"Virtual Machines Dv5 Series Windows", "D2 v5"}:                   {windows: true},
		{"Virtual Machines Dv5 SeriesWindows ", "D2 v5 Spot "}:             {windows: true, spot: true},
		{"Virtual Machines Dv2 Windows Promo", "D2 v2"}:                    {windows: true},
		{"Virtual Machines NDsrMI300Xv5 Series Wind", "ND96isr"}:           {windows: true},
		{"Virtual Machines Twin Series Linux", "T2 Spot"}:                  {spot: true},
	} {
		z := retailSize{asOf: time.Now()}
		z.add(retailRow{RetailPrice: 1, UnitOfMeasure: "1 Hour", ProductName: names[0], SKUName: names[1]})
		if z.rows[want].RetailPrice != 1 {
			t.Errorf("%q gives %+v, want %+v", names, z.rows, want)
		}
	}
}
