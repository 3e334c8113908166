package vmss_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

func TestARefusalSaysWhetherLessMightDo(t *testing.T) {
	refuse := func(status int, code, message string) func(*world) {
		return func(w *world) { w.RefuseGrowth(pool, 0, armsim.Refusal{Status: status, Code: code, Message: message}) }
	}
	onePlacementGroup := func(w *world) { w.Configure(pool, func(m *armsim.Model) { m.SinglePlacementGroup = true }) }
	for name, c := range map[string]struct {
		arrange  func(*world)
		size     int
		tooLarge bool
		excess   int
	}{
		"a quota":                          {func(w *world) { w.LimitCores(11) }, 10, true, 5},
		"a quota, and a gap":               {func(w *world) { w.LimitCores(11); w.Drift(pool, 4) }, 10, true, 5},
		"a quota that is exceeded already": {func(w *world) { w.LimitCores(0) }, 10, true, 8},
		"an older wording": {refuse(http.StatusConflict, "OperationNotAllowed",
			"Past the quota limits of Core. Maximum allowed: 20, Current in use: 8, Additional requested: 32."), 10, true, 5},
		"figures that do not add up": {refuse(http.StatusConflict, "QuotaExceeded", "Current Limit: 9, Current Usage: 8, Additional Required: 3"), 10, true, 0},
		"a subnet":                   {refuse(http.StatusBadRequest, "SubnetIsFull", "No room for 248 addresses."), 10, true, 0},
		"a placement group":          {onePlacementGroup, 104, true, 4},
		"the most that a set holds":  {func(*world) {}, 1001, true, 0},
		"a size that is not sold":    {refuse(http.StatusConflict, "SkuNotAvailable", "Not here."), 10, false, 0},
		"a policy":                   {refuse(http.StatusForbidden, "RequestDisallowedByPolicy", "No."), 200, false, 0},
		"a bad image":                {refuse(http.StatusBadRequest, "InvalidParameter", "No such image."), 10, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
				w.start(poolOf(2, sim.Launch{}))
				c.arrange(w)
				err := w.backend.Resize(t.Context(), w.read(cloud.Grow), c.size)
				got, tooLarge := errors.AsType[cloud.TooLargeError](err)
				if !cloud.IsRefusal(err) || tooLarge != c.tooLarge || got.Excess != c.excess {
					t.Errorf("got %v, which is too large (%t) by %d", err, tooLarge, got.Excess)
				}
			})
		})
	}
}
