package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/internal/pemfile"
	"github.com/scaleshim/scaleshim/proto/debug"
)

const statusTimeout = 5 * time.Second

// statusClient calls the debug service of a running scaleshim.
type statusClient struct {
	address                   string
	cert, key, ca, serverName string
}

func (c *statusClient) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&c.address, "address", defaultAddress, "the server's `HOST:PORT`")
	flags.StringVar(&c.cert, "tls-cert", "", "a client certificate `FILE`, for mutual TLS")
	flags.StringVar(&c.key, "tls-key", "", "its key `FILE`")
	flags.StringVar(&c.ca, "tls-ca", "", "the `FILE` of authorities that vouch for the server")
	flags.StringVar(&c.serverName, "tls-server-name", "", "the `NAME` in the server's certificate, if it is not the address's host")
}

// status makes a new connection each time, and so finds a restarted server at once.
func (c *statusClient) status(ctx context.Context, group string) (*debug.StatusResponse, error) {
	creds, err := c.credentials()
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient("passthrough:///"+c.address, grpc.WithTransportCredentials(creds))
	if err != nil {
		return nil, fmt.Errorf("--address: %w", err)
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	reply, err := debug.NewDebugClient(conn).Status(ctx, &debug.StatusRequest{Id: group})
	if err != nil {
		return nil, fmt.Errorf("asking the scaleshim at %s: %s", c.address, terminal.Line(status.Convert(err).Message()))
	}
	return reply, nil
}

func (c *statusClient) credentials() (credentials.TransportCredentials, error) {
	switch {
	case c.cert+c.key+c.ca+c.serverName == "":
		return insecure.NewCredentials(), nil
	case c.cert == "" || c.key == "" || c.ca == "":
		return nil, errors.New("mutual TLS needs all of --tls-cert, --tls-key and --tls-ca")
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
