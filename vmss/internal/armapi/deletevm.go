package armapi

import (
	"context"
	"net/http"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
)

// DeleteVM deletes a VM as a resource of its own, which only an experiment does.
func (c *Client) DeleteVM(ctx context.Context, name string) error {
	_, err := c.Write(ctx, Call{API: deleteVMAPI}, func(ctx context.Context) error {
		request, err := runtime.NewRequest(ctx, http.MethodDelete, c.groupURL("virtualMachines/"+url.PathEscape(name), url.Values{}))
		if err != nil {
			return err
		}
		reply, err := c.pipeline.Do(request)
		if err != nil {
			return err
		}
		return reply.Body.Close()
	})
	return err
}
