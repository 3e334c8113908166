package scenario

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// All is the table. The longest come first, which shortens a parallel run.
var All = slices.Concat(usable, []Scenario{
	{Name: "restart in a stock-out, with a Node of no group", play: restartInStockOut},
	{Name: "a Flexible set grows after a stock-out", play: flexibleGrowsAgain, Only: "azure"},
	{Name: "shrink race, silent", play: shrinkRace(silent)},
	{Name: "silent stock-out", play: silentStockOut},
	{Name: "listing lags a partial fill", play: listingLags, patient: true},
	parking("ten parked Nodes", tenParkedNodes),
	parking("restart in mid-park", restartInMidPark),
	parking("restart in mid-start", restartInMidStart{}.play),
	parking("restart while started machines boot", restartInMidStart{hasPower: true}.play),
	parking("a start fails", startFails),
	parking("the discovery tag is removed", deselectedWhileParking),
	parking("no power state is listed", noNewsOfPower((*rig.Azure).HidePower)),
	parking("another writer updates parked machines", noNewsOfPower((*rig.Azure).UpdateVM)),
	parking("the set joins a load balancer", joinsLoadBalancer),
	parking("starts are denied", startsDenied),
	parking("park two, start the same two", parkAndStart(0)),
	parking("start two and buy one", parkAndStart(1)),
	{Name: "option tag, NotReady boot", play: optionTagAndNotReadyBoot, patient: true},
	{Name: "option tag, scale down", play: optionTagIsObeyed, ScalesDown: true},
	{Name: "crossing, then a kill", play: crossingAndKill, Only: "aws", Reconnects: true},
	{Name: "crossing, then throttled", play: crossingAndThrottle, Only: "aws"},
	{Name: "crossing, slow reply", play: crossing(sim.Faults{WriteDelay: 20 * time.Second}), Only: "aws"},
	{Name: "crossing, unlisted", play: crossing(sim.Faults{StaleBy: 10 * time.Second}), Only: "aws"},
	{Name: "shield denied", play: withoutShield(true), ScalesDown: true, Only: "aws"},
	{Name: "shield off", play: withoutShield(false), ScalesDown: true, Only: "aws", Unshielded: true},
	{Name: "an operator's flag and size stand", play: operatorsSettingsStand, Only: "aws"},
	{Name: "recreated under its name", play: recreated, patient: true},
	{Name: "rebalanced after a scale-down", play: rebalanceAfterScaleDown, ScalesDown: true, Only: "aws"},
	{Name: "weights, two large machines fill three slots", play: largeMachinesCome, Only: "aws"},
	{Name: "weights, scale down and stock-out", play: weightedScaleDown, ScalesDown: true, Only: "aws"},
	{Name: "replaced while growing", play: replacedWhileGrowing, Only: "aws"},
	{Name: "old launch activity", play: oldLaunchActivity, Only: "aws"},
	{Name: "standby finds a gap that nobody fills", play: standbyFindsGap, Only: "azure"},
	{Name: "empty listing while booting", play: emptyListing, patient: true},
	{Name: "listing omits the machines", play: listingOmits(false)},
	{Name: "listing omits the machines, shim restarts", play: listingOmits(true), Reconnects: true},
	{Name: "scale down of a node that is being replaced", play: scaleDownOfReplaced, ScalesDown: true, Only: "aws"},
	{Name: "paused", play: paused, ScalesDown: true},
	{Name: "paused during a hold", play: pausedDuringHold, Only: "aws"},
	{Name: "another cluster's group", play: foreignGroup},
	{Name: "our dead group, by its cluster's tag", play: deadGroup(sharesCluster)},
	{Name: "our dead group, by an operator's tag", play: deadGroup(markedOwned)},
	{Name: "restart while ages are unknown", play: unknownAges, Only: "aws", patient: true},
	{Name: "a Node has no providerID", play: noProviderID},
	{Name: "an extension fails, and the Node joins", play: extensionFails, Only: "azure"},
	{Name: "an extension fails, and no Node joins", play: extensionFailsForGood, Only: "azure"},
	{Name: "the bootstrap extension fails", play: bootstrapFails, Only: "azure"},
	{Name: "the discovery tag is removed", play: deselected},
	{Name: "machines die while booting", play: diesBooting},
	{Name: "late machine never registers", play: lateAndDead},
	{Name: "evicted before it joins", play: evictedBeforeJoining, Only: "azure"},
	{Name: "one zone is sold out", play: oneZoneSoldOut, Only: "aws"},
	{Name: "every zone is sold out", play: everyZoneSoldOut, Only: "aws"},
	{Name: "slow reply to an increase", play: slowIncrease, patient: true},
	{Name: "slow reply to a delete", play: slowDelete, ScalesDown: true},
	{Name: "terminating node lingers", play: terminatingNodeLingers, Only: "aws"},
	{Name: "standby saw a stock-out", play: standbySawStockOut},
	{Name: "lowering across a reconnect", play: loweringAcrossReconnect, Only: "aws", Reconnects: true},
	{Name: "first request hangs", play: firstRequestHangs},
	{Name: "restart while 8 boot, CA and shim, new pods", play: restart{booting: 8, shimToo: true, newPods: 1}.play, patient: true},
	{Name: "restart at the maximum", play: restart{booting: 2, max: 2, shimToo: true}.play, patient: true},
	{Name: "restart while 8 boot, other group preferred", play: restart{booting: 8, changesMind: true}.play, patient: true},
	{Name: "restart while two groups boot", play: restart{booting: 9, max: 5, shimToo: true, changesMind: true}.play, patient: true},
	{Name: "restart while the group is unreadable", play: restart{booting: 5, shimToo: true, unreadable: true}.play, patient: true},
	{Name: "restart while 8 boot, shim alone", play: shimRestartsAlone, patient: true, Reconnects: true},
	{Name: "wrong providerID", play: wrongProviderID},
	{Name: "stuck at the minimum, stock-out", play: stuckAtMinimum(soldOut)},
	{Name: "stuck at the minimum, silent", play: stuckAtMinimum(silent)},
	{Name: "shrink race, stock-out", play: shrinkRace(soldOut)},
	{Name: "churn, spot machine reclaimed", play: spotReclaimed},
	{Name: "churn, launch-first refresh", play: launchFirstRefresh},
	{Name: "never registers, from zero", play: neverRegisters(0)},
	{Name: "never registers, beside working nodes", play: neverRegisters(2)},
	{Name: "slow boot", play: slowBoot},
	{Name: "partial fill", play: partialFill},
	{Name: "stuck at start, silent", play: stuckAtStart(silent)},
	{Name: "stuck at start, stock-out", play: stuckAtStart(soldOut)},
	{Name: "stuck at start, pods come later", play: stuckBeforePods},
	{Name: "one good one dead, just bought", play: oneDeadBought},
	{Name: "one good one dead, found at start", play: oneDeadFound},
	{Name: "restart while booting, CA", play: restart{booting: 2}.play, patient: true},
	{Name: "restart while booting, CA, new pods", play: restart{booting: 2, newPods: 1}.play, patient: true},
	{Name: "restart while booting, CA and shim", play: restart{booting: 2, shimToo: true}.play, patient: true},
	{Name: "restart while booting, CA and shim, new pods", play: restart{booting: 2, shimToo: true, newPods: 1}.play, patient: true},
	{Name: "failover", play: failover, patient: true},
	{Name: "stock-out, from zero", play: stockOut(0)},
	{Name: "stock-out, beside working nodes", play: stockOut(2)},
	{Name: "scale down", play: scaleDown, ScalesDown: true},
})

var (
	soldOut = sim.Launch{Outcome: sim.StockOut, Delay: 2 * time.Second}
	silent  = sim.Launch{Outcome: sim.Silent}
)

// instanceCacheAge is how long the autoscaler may go on without listing a group.
const instanceCacheAge = 2 * time.Minute
