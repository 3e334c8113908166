package kubenodes

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// eventSink is a record.EventSink, whose methods take no context.
type eventSink struct {
	ctx    context.Context
	client *Client
	// refused is told of each write that Kubernetes has not allowed.
	refused wait.Signal
}

func (s eventSink) Create(event *corev1.Event) (*corev1.Event, error) {
	body, err := json.Marshal(event)
	if err != nil {
		return nil, err
	}
	return s.send(event, func(api *rest.RESTClient) *rest.Request { return withJSON(api.Post(), body) })
}

func (s eventSink) Patch(event *corev1.Event, patch []byte) (*corev1.Event, error) {
	return s.send(event, func(api *rest.RESTClient) *rest.Request {
		return api.Patch(types.StrategicMergePatchType).Name(event.Name).Body(patch)
	})
}

// Update is never called by the recorder.
func (s eventSink) Update(event *corev1.Event) (*corev1.Event, error) { return s.Create(event) }

func (s eventSink) send(event *corev1.Event, request func(*rest.RESTClient) *rest.Request) (*corev1.Event, error) {
	api, err := s.client.connect()
	if err != nil {
		return nil, err
	}
	var stored corev1.Event
	err = decode(request(api).Namespace(event.Namespace).Resource("events").Do(s.ctx), &stored)
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		s.refused.Send()
	}
	return &stored, err
}
