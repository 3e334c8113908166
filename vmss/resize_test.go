package vmss_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

const launchTakes = 20 * time.Second

var (
	slowLaunch   = sim.Launch{Delay: launchTakes}
	slowStockOut = sim.Launch{Outcome: sim.StockOut, Delay: launchTakes}
)

func TestGrowthSendsOnlyTheCapacityAndReturnsOnceAccepted(t *testing.T) {
	inBothModes(t, func(t *testing.T, w *world) {
		w.start(poolOf(1, slowLaunch))
		var body, match string
		w.meddle("PATCH", func(out http.ResponseWriter, r *http.Request) {
			sent, _ := io.ReadAll(r.Body)
			body, match = string(sent), r.Header.Get("If-Match")
			r.Body = io.NopCloser(strings.NewReader(body))
			w.ServeHTTP(out, r)
		})
		w.grow(2)
		equal(t, "body", body, `{"sku":{"capacity":3}}`)
		equal(t, "If-Match", match, `"1"`)

		group := w.read(cloud.Poll)
		equal(t, "desired, filling", [2]int{group.Desired, group.Filling}, [2]int{3, 2})
		equal(t, "launching", group.Launching, true)
		time.Sleep(launchTakes)
		group = w.read(cloud.Poll)
		equal(t, "machines, filling", [2]int{len(group.Machines), group.Filling}, [2]int{3, 0})
		equal(t, "launching", group.Launching, false)
		equal(t, "failure", group.Failure, nil)
	})
}

func TestGrowthFromAnOldReadingConflicts(t *testing.T) {
	inBothModes(t, func(t *testing.T, w *world) {
		read := w.start(poolOf(1, sim.Launch{}))[0].Group
		w.SetDesired(pool, 10)
		wantError(t, w.backend.Resize(t.Context(), read, 2), cloud.ErrConflict)
		equal(t, "working", w.working(), 10)
	})
}

func TestARefusalCarriesAzuresCode(t *testing.T) {
	for _, c := range []struct {
		armsim.Refusal
		class cloud.Class
	}{
		{armsim.Refusal{Status: 409, Code: "OperationNotAllowed", Message: "It would exceed the approved Total Regional Cores quota."}, cloud.OutOfResources},
		{armsim.Refusal{Status: 409, Code: "OperationNotAllowed", Message: "The set is being upgraded."}, cloud.Other},
		{armsim.Refusal{Status: 409, Code: "SkuNotAvailable", Message: "No spot capacity."}, cloud.OutOfResources},
		{armsim.Refusal{Status: 400, Code: "SubnetIsFull", Message: "No addresses."}, cloud.OutOfResources},
		{armsim.Refusal{Status: 403, Code: "LinkedAuthorizationFailed", Message: "May not join the subnet."}, cloud.Other},
		{armsim.Refusal{Status: 404, Code: "ImageNotFound", Message: "The image has gone."}, cloud.Other},
	} {
		t.Run(c.Code, func(t *testing.T) {
			simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
				read := w.start(poolOf(1, sim.Launch{}))[0].Group
				w.RefuseGrowth(pool, 1, c.Refusal)
				err := w.backend.Resize(t.Context(), read, 2)
				wantError(t, err, nil, pool, c.Code, c.Message)
				failure, _ := errors.AsType[*cloud.Failure](err)
				wantFailure(t, failure, c.Code, c.class)
				equal(t, "throttled or gone", errors.Is(err, cloud.ErrThrottled) || errors.Is(err, cloud.ErrNotFound), false)
				equal(t, "writes", w.Calls()["UpdateScaleSet"], 1)
			})
		})
	}
}

func TestThrottlingIsNotQuota(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		read := w.start(poolOf(1, sim.Launch{}))[0].Group
		w.meddle("PATCH", answer(http.StatusTooManyRequests,
			`{"code":"OperationNotAllowed","message":"The request quota is used up.","details":[{"code":"TooManyRequests"}]}`))
		err := w.backend.Resize(t.Context(), read, 2)
		wantError(t, err, cloud.ErrThrottled, "OperationNotAllowed")
		_, isFailure := errors.AsType[*cloud.Failure](err)
		equal(t, "a failure", isFailure, false)
	})
}

func TestAShortThrottleDelaysGrowthAndStopsALowering(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		read := w.start(poolOf(1, sim.Launch{Outcome: sim.Silent}))[0].Group
		w.SetFaults(sim.Faults{Throttles: 1})
		equal(t, "error", w.backend.Resize(t.Context(), read, 3), nil)
		read = w.read(cloud.Shrink)
		w.SetFaults(sim.Faults{Throttles: 1})
		wantError(t, w.backend.Resize(t.Context(), read, 1), cloud.ErrThrottled)
		equal(t, "desired", w.State(pool).Desired, 3)
	})
}

func TestAWriteOfUnknownOutcomeIsNotSentAgain(t *testing.T) {
	for name, faults := range map[string]sim.Faults{"lost reply": {LostReplies: 1}, "server error": {ServerErrors: 1}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
				read := w.start(poolOf(2, sim.Launch{}))[0].Group
				w.SetFaults(faults)
				wantError(t, w.backend.Resize(t.Context(), read, 3), cloud.ErrAmbiguous)
				w.SetFaults(faults)
				wantError(t, w.remove(read, read.Machines[0])[0].Err, cloud.ErrAmbiguous)
				equal(t, "writes", [2]int{w.Calls()["UpdateScaleSet"], w.Calls()["DeleteInstances"]}, [2]int{1, 1})
			})
		})
	}
}

func TestAMissingWritePermissionIsNamed(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		const write, remove = "Microsoft.Compute/virtualMachineScaleSets/write", "Microsoft.Compute/virtualMachineScaleSets/delete/action"
		read := w.start(poolOf(1, sim.Launch{}))[0].Group
		w.Deny(write, remove)
		wantError(t, w.backend.Resize(t.Context(), read, 2), cloud.ErrDenied, "grant the identity "+write)
		wantError(t, w.remove(read, read.Machines[0])[0].Err, cloud.ErrDenied, "grant the identity "+remove)
	})
}

func TestAFailedOperationIsReportedUntilTheNextAttempt(t *testing.T) {
	simulate(t, armsim.Options{RollBack: true}, func(t *testing.T, w *world) {
		w.SetFaults(sim.Faults{Skew: -5 * time.Minute})
		w.start(poolOf(1, slowStockOut))
		before := w.grow(2)
		equal(t, "failure while it runs", w.read(cloud.Poll).Failure, nil)
		time.Sleep(launchTakes)

		group := w.list()[0].Group
		wantFailure(t, group.Failure, "ZonalAllocationFailed", cloud.OutOfResources)
		equal(t, "started before the request", group.Failure.Started.Before(before.Now), false)
		equal(t, "started in the future", group.Failure.Started.After(group.Now), false)
		equal(t, "launching", group.Launching, false)
		equal(t, "failure before the next increase", *w.grow(1).Failure, *group.Failure)
		equal(t, "failure during the next attempt", w.read(cloud.Poll).Failure, nil)
	})
}

func TestTheCauseIsFoundInsideAnOperationsError(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.start(poolOf(0, slowLaunch))
		w.grow(1)
		w.meddle("operations", answer(http.StatusOK, `{"status":"Failed","error":{"code":"ResourceOperationFailure","message":"See inside.",
			"details":[{"code":"InternalError"},{"code":"AllocationFailed","message":"`+strings.Repeat(`Sold\nout. `, 100_000)+`"}]}}`))
		failure := w.read(cloud.Poll).Failure
		wantFailure(t, failure, "AllocationFailed", cloud.OutOfResources)
		equal(t, "short and on one line", len(failure.Message) <= 1024 && !strings.Contains(failure.Message, "\n"), true)
	})
}

func TestAPreemptedOperationIsNotAFailure(t *testing.T) {
	inBothModes(t, func(t *testing.T, w *world) {
		w.start(poolOf(1, slowLaunch))
		w.grow(1)
		w.SetDesired(pool, 3)
		group := w.read(cloud.Poll)
		equal(t, "failure", group.Failure, nil)
		equal(t, "launching", group.Launching, true)
		time.Sleep(launchTakes)
		group = w.read(cloud.Poll)
		equal(t, "failure", group.Failure, nil)
		equal(t, "launching", group.Launching, false)
	})
}

func TestAnIncreaseIsNotBlamedForTheFailureThatItTookOver(t *testing.T) {
	for outcome, code := range map[sim.Outcome]string{sim.Silent: "", sim.StockOut: "ZonalAllocationFailed"} {
		simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
			// The second launch keeps the operation open after the first has failed.
			w.start(poolOf(1, sim.Launch{Outcome: sim.StockOut, Delay: 10 * time.Second}))
			w.grow(1)
			time.Sleep(8 * time.Second)
			w.grow(1)
			time.Sleep(8 * time.Second)
			w.SetLaunch(pool, sim.Launch{Outcome: outcome, Delay: time.Second})
			w.grow(1)
			time.Sleep(time.Minute)
			if failure := w.read(cloud.Poll).Failure; code == "" {
				equal(t, "failure", failure, nil)
			} else {
				wantFailure(t, failure, code, cloud.OutOfResources)
			}
		})
	}
}

func TestAFailureShowsWhenItsOperationCannotBePolled(t *testing.T) {
	for name, c := range map[string]struct {
		grow func(*world)
		code string
	}{
		"our delete took over": {func(w *world) {
			read := w.grow(1)
			w.remove(read, read.Machines[0])
		}, "ZonalAllocationFailed"},
		"another writer took over": {func(w *world) {
			w.grow(2)
			w.SetDesired(pool, 2)
		}, "ProvisioningFailed"},
		"no permission": {func(w *world) {
			w.Deny("Microsoft.Compute/locations/operations/read")
			w.grow(1)
		}, "ProvisioningFailed"},
		"the reply was lost": {func(w *world) {
			read := w.read(cloud.Grow)
			w.SetFaults(sim.Faults{LostReplies: 1})
			wantError(w.t, w.backend.Resize(w.t.Context(), read, 2), cloud.ErrAmbiguous)
		}, "ProvisioningFailed"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, armsim.Options{RollBack: true}, func(t *testing.T, w *world) {
				w.start(poolOf(1, slowStockOut))
				c.grow(w)
				equal(t, "failure while it runs", w.read(cloud.Poll).Failure, nil)
				time.Sleep(launchTakes)
				failure := w.read(cloud.Poll).Failure
				if failure == nil || failure.Code != c.code {
					t.Errorf("got the failure %v, want %s", failure, c.code)
				}
			})
		})
	}
}

func TestAWriteThatNeverLandedDoesNotInheritAnOldFailure(t *testing.T) {
	simulate(t, armsim.Options{RollBack: true}, func(t *testing.T, w *world) {
		w.start(poolOf(1, sim.Launch{Outcome: sim.StockOut}))
		w.grow(1)
		read := w.read(cloud.Grow)
		w.SetFaults(sim.Faults{ServerErrors: 1})
		wantError(t, w.backend.Resize(t.Context(), read, 2), cloud.ErrAmbiguous)
		group := w.read(cloud.Poll)
		equal(t, "launching", group.Launching, false)
		if group.Failure != nil && group.Failure.ID != read.Failure.ID {
			t.Errorf("the old failure came back as a new one: %+v", *group.Failure)
		}
	})
}

func TestALinksSignatureStaysOutOfErrors(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.SetFaults(sim.Faults{PageSize: 1})
		w.start(poolOf(2, sim.Launch{}))
		w.meddle("virtualMachines$", func(out http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("s") {
				panic(http.ErrAbortHandler)
			}
			w.rewrite("?", "?s="+armsim.OperationSignature+"&")(out, r)
		})
		err := w.tryRead(cloud.Check).Err
		wantError(t, err, io.ErrUnexpectedEOF)
		equal(t, "the error holds the signature", strings.Contains(err.Error(), armsim.OperationSignature), false)
	})
}
