package learn

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
)

// record is what outlives the Nodes and the process.
type record struct {
	nodetemplate.Learned
	// launch stands for the settings that the taints and the resources belong to.
	launch string
	// since is when those were seen to replace others, or zero.
	since time.Time
	// sawBirth says that a Node of those settings has been seen from its birth. From then on no taint is added.
	sawBirth bool
}

// stored is a record's JSON. It names no Node, so that a new Node that is like the others changes nothing.
type stored struct {
	Launch    string                         `json:"launch"`
	Since     time.Time                      `json:"since,omitzero"`
	SawBirth  bool                           `json:"sawBirth,omitempty"`
	Labels    map[string]string              `json:"labels,omitempty"`
	Taints    []corev1.Taint                 `json:"taints,omitempty"`
	Resources map[corev1.ResourceName]string `json:"resources,omitempty"`
}

// Export returns what another process needs to go on, or nil if nothing has been learned. The same knowledge gives the same bytes.
func (l *Learner) Export() json.RawMessage {
	r := l.record
	if len(r.Labels) == 0 && !r.IsCurrent() {
		return nil
	}
	out := stored{Launch: r.launch, Since: r.since.UTC(), SawBirth: r.sawBirth, Labels: r.Labels, Taints: r.Taints, Resources: map[corev1.ResourceName]string{}}
	for name, has := range r.Resources {
		out.Resources[name] = has.String()
	}
	data, _ := json.Marshal(out) // These types cannot fail.
	return data
}

// Import replaces what is known by what Export has returned. With an error, nothing changes.
func (l *Learner) Import(data json.RawMessage) error {
	var in stored
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	r := record{launch: in.Launch, since: in.Since, sawBirth: in.SawBirth}
	r.Learned = nodetemplate.Learned{Labels: in.Labels, Taints: in.Taints, Resources: corev1.ResourceList{}}
	for name, text := range in.Resources {
		has, err := nodetemplate.ParseQuantity(text)
		if err != nil {
			return err
		}
		r.Resources[name] = has
	}
	if err := r.validate(); err != nil {
		return err
	}
	l.record = r
	for _, s := range l.nodes {
		s.read = nil
		// The other process has seen the Node younger, if it has learned anything.
		if r.IsCurrent() && s.Created.Before(l.started) {
			s.isNewborn = false
		}
	}
	return nil
}

// validate refuses what no Node can have, since anyone who may edit a ConfigMap may have written it.
func (r record) validate() error {
	if r.launch == "" {
		return errors.New("it names no launch settings")
	}
	problems := validation.ValidateLabels(r.Labels, field.NewPath("labels"))
	for _, taint := range r.Taints {
		problems = append(problems, validation.ValidateLabels(map[string]string{taint.Key: taint.Value}, field.NewPath("taints"))...)
		switch taint.Effect {
		case corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute:
		default:
			return fmt.Errorf("%.80q is no effect of a taint", taint.Effect)
		}
	}
	for name, has := range r.Resources {
		problems = append(problems, validation.ValidateLabelName(string(name), field.NewPath("resources"))...)
		if has.IsZero() {
			return fmt.Errorf("it has none of %.80q", name)
		}
	}
	if len(problems) > 0 {
		return problems[0]
	}
	return nil
}
