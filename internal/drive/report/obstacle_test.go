package report_test

import (
	"testing"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/drive/report"
)

func TestAQuotaIsToldFromAStockOut(t *testing.T) {
	for want, codes := range map[report.Cause][]string{
		report.StockOut: {"InsufficientInstanceCapacity", "ReservationCapacityExceeded", "ZonalAllocationFailed", "SkuNotAvailable"},
		report.Quota:    {"VcpuLimitExceeded", "MaxSpotInstanceCountExceeded", "InsufficientFreeAddressesInSubnet", "OperationNotAllowed", "QuotaExceeded"},
	} {
		for _, code := range codes {
			if got := report.CauseOf(&cloud.Failure{Code: code, Class: cloud.OutOfResources}); got != want {
				t.Errorf("%s has the cause %s, want %s", code, got, want)
			}
		}
	}
}

func TestTenantsGetNoneOfTheCloudsText(t *testing.T) {
	failure := &cloud.Failure{Code: "denied for arn:aws:iam::123456789012:role/a", Message: "account 123456789012", Class: cloud.Other}
	if got, want := report.ForTenants(failure), "other (machines fail to launch, and the cluster's operator can see why)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
