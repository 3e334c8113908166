package server

import (
	"github.com/scaleshim/scaleshim/internal/drive/lookup"
	"github.com/scaleshim/scaleshim/proto/debug"
)

func describeTemplate(description lookup.Description) *debug.Template {
	if len(description.Parts) == 0 {
		return nil
	}
	template := &debug.Template{Learned: description.Learned}
	for _, part := range description.Parts {
		template.Parts = append(template.Parts, &debug.TemplatePart{Kind: part.KindName(), Key: part.Key, Value: part.Value, Origin: string(part.Origin)})
	}
	return template
}
