package nodetemplate

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// Options are a group's own autoscaling options. Nil fields are not overridden.
type Options struct {
	UtilizationThreshold, GPUUtilizationThreshold *float64
	UnneededTime, UnreadyTime, ProvisionTime      *time.Duration
	IgnoreDaemonSetsUtilization                   *bool
}

// NeedReply reports whether the autoscaler has to be told of the options. Being
// told has a price, so a provision time that is merely shorter than its own is
// left to the ledger's deadline.
func (o Options) NeedReply(defaultProvisionTime time.Duration) bool {
	if o.ProvisionTime != nil && *o.ProvisionTime <= defaultProvisionTime {
		o.ProvisionTime = nil
	}
	return o != Options{}
}

// ParseOptions reads the option tags, with a finding for each that it cannot use.
func ParseOptions(tags []cloud.Tag) (Options, []cloud.Finding) {
	var (
		options  Options
		findings []cloud.Finding
	)
	for _, tag := range tags {
		if tag.Kind != cloud.OptionTag {
			continue
		}
		if err := options.set(normalize(tag.Key), normalize(tag.Value)); err != nil {
			findings = append(findings, badTag(tag, err))
		}
	}
	return options, findings
}

func normalize(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func (o *Options) set(name, value string) error {
	switch name {
	case "scaledownutilizationthreshold":
		return setOnce(&o.UtilizationThreshold, value, parseRatio)
	case "scaledowngpuutilizationthreshold":
		return setOnce(&o.GPUUtilizationThreshold, value, parseRatio)
	case "scaledownunneededtime":
		return setOnce(&o.UnneededTime, value, parseDuration)
	case "scaledownunreadytime":
		return setOnce(&o.UnreadyTime, value, parseDuration)
	case "maxnodeprovisiontime":
		return setOnce(&o.ProvisionTime, value, parseProvisionTime)
	case "ignoredaemonsetsutilization":
		return setOnce(&o.IgnoreDaemonSetsUtilization, value, parseBool)
	case "maxnodestartuptime":
		return errors.New("the externalgrpc protocol has no field for this option")
	}
	return fmt.Errorf("there is no option %q", name)
}

func setOnce[T comparable](field **T, text string, parse func(string) (T, error)) error {
	value, err := parse(text)
	switch {
	case err != nil:
		return err
	case *field != nil && **field != value:
		return fmt.Errorf("another tag sets the same option to %v", **field)
	}
	*field = &value
	return nil
}

func parseRatio(text string) (float64, error) {
	if ratio, err := strconv.ParseFloat(text, 64); err == nil && ratio >= 0 && ratio <= 1 {
		return ratio, nil
	}
	return 0, fmt.Errorf("%q is not a number from 0 to 1", text)
}

func parseDuration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return d, nil
	}
	return 0, fmt.Errorf("%q is not a duration such as 90s or 10m", text)
}

func parseProvisionTime(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d == 0 {
		return 0, errors.New("a provision time of zero would fail every machine")
	}
	return d, err
}

func parseBool(text string) (bool, error) {
	if value, err := strconv.ParseBool(text); err == nil {
		return value, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}
