package vmss

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// placementGroupSize is the most VMs that one placement group holds, unless support has raised that.
const placementGroupSize = 100

// Azure has no fields for the figures of a limit, so they are taken from its prose.
var (
	quotaFigures = regexp.MustCompile(
		`(?i)(?:current limit|maximum allowed): (\d{1,9}), current (?:usage|in use): (\d{1,9}), additional (?:required|requested): (\d{1,9})`)
	setLimit = regexp.MustCompile(`(?i)total limit of '?(\d{1,9})`)
)

// asTooLarge marks the refusal of an increase to size, if Azure might take a smaller one.
// It returns any other error as it is.
func asTooLarge(err error, read cloud.Group, size int) error {
	reply, replied := errors.AsType[*armapi.ReplyError](err)
	refusal, hasReason := errors.AsType[*cloud.Failure](err)
	if !replied || !hasReason || errors.Is(err, cloud.ErrDenied) {
		return err
	}
	// Such a set's limit has several wordings and no code of its own.
	mayBeSetLimit := size > placementGroupSize && (refusal.Code == "OperationNotAllowed" || refusal.Code == "InvalidParameter")
	// A VM size that is not on offer is refused in any number.
	isShortage := refusal.Class == cloud.OutOfResources && !strings.EqualFold(refusal.Code, "SkuNotAvailable")
	if !isShortage && !mayBeSetLimit && !reply.NamesCapacity() {
		return err
	}
	return cloud.TooLargeError{Err: err, Excess: excess(refusal.Message, read, size)}
}

// excess is by how many VMs a message says that the size is too large, or zero.
func excess(message string, read cloud.Group, size int) int {
	if limit := figures(setLimit, message); limit != nil {
		return max(0, size-limit[0])
	}
	quota := figures(quotaFigures, message)
	if quota == nil {
		return 0
	}
	limit, used, required := quota[0], quota[1], quota[2]
	// Azure also creates the VMs that the capacity lacked before.
	vms := size - min(read.Desired, len(read.Machines))
	if required == 0 || required%vms != 0 {
		return 0 // The quota is not in a unit that each VM takes as much of.
	}
	fit := max(0, limit-used) / (required / vms)
	return max(0, vms-fit)
}

// figures returns the numbers that a pattern captures, or nil.
func figures(pattern *regexp.Regexp, message string) (numbers []int) {
	match := pattern.FindStringSubmatch(message)
	if match == nil {
		return nil
	}
	for _, digits := range match[1:] {
		n, _ := strconv.Atoi(digits) // The patterns allow only numbers that fit.
		numbers = append(numbers, n)
	}
	return numbers
}
