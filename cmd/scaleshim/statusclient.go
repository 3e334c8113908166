package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/internal/plumbing/pemfile"
	"github.com/scaleshim/scaleshim/proto/debug"
)

const statusTimeout = 5 * time.Second

// statusClient calls the debug service of a running scaleshim.
type statusClient struct {
	address                   string
	cert, key, ca, serverName string
	// prefix sets the flags apart from those of a command that has its own --address.
	prefix string
}

func (c *statusClient) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&c.address, c.prefix+"address", defaultAddress, "the server's `ADDRESS`: HOST:PORT or unix:PATH")
	flags.StringVar(&c.cert, c.prefix+"tls-cert", "", "a client certificate `FILE`, for mutual TLS")
	flags.StringVar(&c.key, c.prefix+"tls-key", "", "its key `FILE`")
	flags.StringVar(&c.ca, c.prefix+"tls-ca", "", "the `FILE` of authorities that may sign the server's certificate")
	flags.StringVar(&c.serverName, c.prefix+"tls-server-name", "", "the `NAME` in the server's certificate, if it is not the address's host")
}

func (c *statusClient) status(ctx context.Context, group string) (reply *debug.StatusResponse, err error) {
	err = c.call(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		reply, err = debug.NewDebugClient(conn).Status(ctx, &debug.StatusRequest{Id: group})
		return err
	})
	return reply, err
}

// events follows the pages to the last, and returns them as one.
func (c *statusClient) events(ctx context.Context, request *debug.EventsRequest) (all *debug.EventsResponse, err error) {
	request = proto.CloneOf(request)
	err = c.call(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		for more := true; more; more, request.After = all.GetMore(), all.GetCursor() {
			page, err := debug.NewRecordsClient(conn).Events(ctx, request)
			if err != nil {
				return err
			}
			page.Events, all = append(all.GetEvents(), page.GetEvents()...), page
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(all.GetEvents(), func(a, b *debug.Event) int { return a.GetTime().AsTime().Compare(b.GetTime().AsTime()) })
	return all, nil
}

func (c *statusClient) flags(ctx context.Context) (flags []string, err error) {
	err = c.call(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		reply, err := debug.NewRecordsClient(conn).Flags(ctx, &debug.FlagsRequest{})
		flags = reply.GetFlags()
		return err
	})
	return flags, err
}

// call makes a new connection each time, and so finds a restarted server at once.
func (c *statusClient) call(ctx context.Context, ask func(context.Context, *grpc.ClientConn) error) error {
	creds, err := c.credentials()
	if err != nil {
		return err
	}
	target := c.address
	if !strings.HasPrefix(target, "unix:") {
		target = "passthrough:///" + target
	}
	conn, err := grpc.NewClient(target, grpc.WithTransportCredentials(creds))
	if err != nil {
		return fmt.Errorf("--%saddress: %w", c.prefix, err)
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	if err := ask(ctx, conn); err != nil {
		return fmt.Errorf("asking the scaleshim at %s: %s", c.address, terminal.Line(status.Convert(err).Message()))
	}
	return nil
}

func (c *statusClient) credentials() (credentials.TransportCredentials, error) {
	switch {
	case c.cert+c.key+c.ca+c.serverName == "":
		return insecure.NewCredentials(), nil
	case c.cert == "" || c.key == "" || c.ca == "":
		return nil, fmt.Errorf("mutual TLS needs all of --%[1]stls-cert, --%[1]stls-key and --%[1]stls-ca", c.prefix)
	}
	pair, pairErr := pemfile.KeyPair(c.cert, c.key)
	pool, poolErr := pemfile.Pool(c.ca)
	config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}, RootCAs: pool, ServerName: c.serverName}
	return credentials.NewTLS(config), errors.Join(pairErr, poolErr)
}

func (c *statusClient) completeGroup(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []cobra.Completion
	if len(args) == 0 {
		reply, _ := c.status(cmd.Context(), "") // Without a server there is nothing to offer.
		for _, group := range reply.GetGroups() {
			names = append(names, terminal.Line(group.GetId()))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
