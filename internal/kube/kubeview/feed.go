package kubeview

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// pageSize bounds how many whole objects are in memory at once.
const pageSize = 50

type object interface {
	runtime.Object
	metav1.Object
}

// feed passes one kind of object on, trimmed to a T.
type feed[O object, T any] struct {
	client           *rest.RESTClient
	resource, fields string
	example          O

	trim        func(O) T
	set, remove func(T)
	// report is told of each list or watch that fails, and with nil of each watch that opens.
	report func(error)
}

// trimmed is what the informer stores in place of an object. It does not change.
type trimmed[T any] struct {
	namespace, name, version string
	value                    T
}

func (t *trimmed[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func (t *trimmed[T]) DeepCopyObject() runtime.Object { return t }

func (t *trimmed[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: t.namespace, Name: t.name, ResourceVersion: t.version}
}

func (f feed[O, T]) informer() cache.Controller {
	// with skips the tombstone of an object whose last state is unknown.
	with := func(stored any, do func(T)) {
		if t, known := stored.(*trimmed[T]); known {
			do(t.value)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: &cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch},
		ObjectType:    f.example,
		Transform: func(received any) (any, error) {
			if whole, isWhole := received.(O); isWhole {
				return f.pack(whole), nil
			}
			return received, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(stored any) { with(stored, f.set) },
			UpdateFunc: func(_, stored any) { with(stored, f.set) },
			DeleteFunc: func(stored any) {
				if missed, wasMissed := stored.(cache.DeletedFinalStateUnknown); wasMissed {
					stored = missed.Obj
				}
				with(stored, f.remove)
			},
		},
	})
	return informer
}

func (f feed[O, T]) pack(whole O) *trimmed[T] {
	return &trimmed[T]{namespace: whole.GetNamespace(), name: whole.GetName(), version: whole.GetResourceVersion(), value: f.trim(whole)}
}

func (f feed[O, T]) request(options metav1.ListOptions) *rest.Request {
	options.FieldSelector = f.fields
	return f.client.Get().Resource(f.resource).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// list returns one page, trimmed. It is for an API server that cannot stream the first listing. It names no
// resource version, since the server would then ignore the limit and send every object at once.
func (f feed[O, T]) list(ctx context.Context, asked metav1.ListOptions) (runtime.Object, error) {
	whole, err := f.request(metav1.ListOptions{Limit: pageSize, Continue: asked.Continue}).Timeout(timers.Loop).Do(ctx).Get()
	if err != nil {
		return nil, f.failed("listing", err)
	}
	position, err := meta.ListAccessor(whole)
	if err != nil {
		return nil, f.failed("listing", err)
	}
	page := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: position.GetResourceVersion(), Continue: position.GetContinue()}}
	return page, meta.EachListItem(whole, func(item runtime.Object) error {
		typed, expected := item.(O)
		if !expected {
			return f.failed("listing", fmt.Errorf("the reply holds a %T", item))
		}
		page.Items = append(page.Items, f.pack(typed))
		return nil
	})
}

func (f feed[O, T]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	changes, err := f.request(options).Watch(ctx)
	if err != nil {
		return nil, f.failed("watching", err)
	}
	f.report(nil)
	return changes, nil
}

// failed reports an error, and returns it for the informer, which tries again.
func (f feed[O, T]) failed(doing string, err error) error {
	// The informer gets past these two by listing at once.
	if !apierrors.IsResourceExpired(err) && !apierrors.IsInvalid(err) {
		f.report(fmt.Errorf("%s %s: %w", doing, f.resource, err))
	}
	return err
}

// isAbsent reports whether the cluster has no such thing, or does not show it to us.
func isAbsent(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) }
