package server

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// printableLabels escapes the control characters that a group's name can hold,
// which the text format would pass on to a terminal.
type printableLabels struct{ prometheus.Gatherer }

func (p printableLabels) Gather() ([]*dto.MetricFamily, error) {
	families, err := p.Gatherer.Gather()
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			for i, label := range metric.GetLabel() {
				if !strings.ContainsFunc(label.GetValue(), func(r rune) bool { return !unicode.IsPrint(r) }) {
					continue
				}
				// Escaping keeps two names apart, where a replacement would not.
				quoted := strconv.Quote(label.GetValue())
				// The collector still owns the slice and its pairs.
				metric.Label = slices.Clone(metric.Label)
				metric.Label[i] = &dto.LabelPair{Name: label.Name, Value: new(quoted[1 : len(quoted)-1])}
			}
		}
	}
	return families, err
}
