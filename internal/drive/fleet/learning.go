package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/lookup"
	"github.com/scaleshim/scaleshim/internal/drive/mirror"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// recall gives the group's template what the notes hold for it.
func (d *driver) recall() { d.offer.Recall(d.fleet.notes.Learned(d.id)) }

// learnTemplates lets each group's template learn from its Nodes.
func (f *Fleet) learnTemplates(now time.Time) {
	view, err := f.cluster.view()
	// An earlier process may have seen the Nodes untouched, so what it has stored comes first.
	if err != nil || !f.notes.Tried() {
		return
	}
	for _, d := range f.all() {
		d.learn(now, view)
	}
}

func (d *driver) learn(now time.Time, view *mirror.Mirror) {
	defer d.containPanic()
	d.recall()
	// A standby leaves it to the leader. Its view keeps how each Node began, so it can catch up.
	if d.book.Superseded() {
		return
	}
	if learned, changed := d.offer.Learn(now, view); changed {
		d.fleet.notes.Learn(d.id, learned)
		d.step(nil) // It logs the findings.
	}
}

// TemplateOf describes a group's template. It is empty if there is no such group.
func (f *Fleet) TemplateOf(id string) lookup.Description {
	d, err := f.group(id)
	if err != nil {
		return lookup.Description{}
	}
	return d.offer.Describe()
}

// SurveyNodes follows Survey, and gives the templates what a running Fleet would know: what remembered
// returns for each group, and what one look at the cluster shows. It stores nothing. The cluster may be nil.
func (f *Fleet) SurveyNodes(ctx context.Context, cluster mirror.Source, remembered func(group string) json.RawMessage) []cloud.Finding {
	for _, d := range f.all() {
		d.offer.SetWatched()
		d.offer.Recall(remembered(d.id))
	}
	if cluster == nil {
		return nil
	}
	view := lookOnce(ctx, cluster)
	if err := view.Err(); err != nil {
		return []cloud.Finding{{
			Severity: cloud.Warning,
			Problem:  "the cluster's Nodes cannot be read, so the node templates learn nothing from them: " + text.Brief(err),
			Remedy:   viewRemedy,
		}}
	}
	for _, d := range f.all() {
		d.offer.Learn(time.Now(), view)
	}
	return f.gapFindings(view)
}

// lookOnce returns a mirror that is loaded, or whose Err says why not.
func lookOnce(ctx context.Context, cluster mirror.Source) *mirror.Mirror {
	view := mirror.New()
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithTimeout(ctx, timers.Call)
	defer stop()
	watching.Go(func() { cluster.Watch(ctx, view) })
	// The first pause also lets the short lists of drivers arrive, for which loading does not wait.
	for wait.Sleep(ctx, timers.Moment) == nil {
		if !errors.Is(view.Err(), mirror.ErrLoading) {
			break
		}
	}
	return view
}
