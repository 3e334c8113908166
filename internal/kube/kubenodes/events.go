package kubenodes

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// A listing stops after maxPages of pageSize.
const (
	pageSize = "500"
	maxPages = 40
)

// listed is what is needed of a pod or an event.
type listed struct {
	Metadata        struct{ UID types.UID }
	InvolvedObject  corev1.ObjectReference
	Reason, Message string
}

// waiters returns the pods without a Node that the autoscaler has written events on.
func (c *Client) waiters(ctx context.Context) (map[types.UID]*waiter, error) {
	const metadataOnly = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	pending, waiters := make(map[types.UID]bool), make(map[types.UID]*waiter)
	err := c.list(ctx, "pods", "spec.nodeName=,status.phase=Pending", metadataOnly, func(pod listed) { pending[pod.Metadata.UID] = true })
	if err != nil || len(pending) == 0 {
		return nil, err
	}
	return waiters, c.list(ctx, "events", "source=cluster-autoscaler,involvedObject.kind=Pod", "application/json", func(event listed) {
		pod := event.InvolvedObject
		if !pending[pod.UID] {
			return
		}
		if waiters[pod.UID] == nil {
			waiters[pod.UID] = &waiter{pod: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}}
		}
		switch w := waiters[pod.UID]; event.Reason {
		case "TriggeredScaleUp":
			w.triggered += event.Message
		case "NotTriggerScaleUp":
			w.skipped = w.skipped || strings.Contains(event.Message, "in backoff after failed scale-up")
		}
	})
}

// list goes through all namespaces.
func (c *Client) list(ctx context.Context, resource, fields, accept string, each func(listed)) error {
	api, err := c.connect()
	if err != nil {
		return err
	}
	for pages, next := 0, ""; pages == 0 || next != "" && pages < maxPages; pages++ {
		var page struct {
			Metadata struct{ Continue string }
			Items    []listed
		}
		request := api.Get().Resource(resource).SetHeader("Accept", accept).Param("fieldSelector", fields).Param("limit", pageSize)
		if err := decode(request.Param("continue", next).Do(ctx), &page); err != nil {
			return fmt.Errorf("listing %s: %w", resource, err)
		}
		for _, item := range page.Items {
			each(item)
		}
		next = page.Metadata.Continue
	}
	return nil
}

// eventSink is a record.EventSink, whose methods take no context.
type eventSink struct {
	ctx    context.Context
	client *Client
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
	return &stored, decode(request(api).Namespace(event.Namespace).Resource("events").Do(s.ctx), &stored)
}
