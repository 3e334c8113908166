package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/sources"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/internal/backend/sandbox"
	"github.com/scaleshim/scaleshim/internal/backend/verify"
)

func newVerify() *cobra.Command {
	var (
		flags                      = serveFlags{prices: true}
		parking, cannotLaunch, yes bool
		output                     = "text"
	)
	cmd := &cobra.Command{
		Use:   "verify GROUP",
		Short: "Try every write on an empty sandbox group",
		Long: `Launch two machines in a group, use each kind of write that serve would, and
measure what scaleshim assumes of the cloud. The group must be empty, and have the
tag ` + sandbox.Tag + `=true and no discovery tag. It says what that costs, and asks
first. It empties the group again, also after an error or Ctrl-C. The JSON names
nothing in your account.`,
		Example: `  scaleshim verify --cloud-provider=aws sandbox
  scaleshim verify --cloud-provider=aws --cannot-launch broken-sandbox
  scaleshim verify --cloud-provider=azure --cloud-config=azure.json --parking -o json sandbox > report.json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case flags.provider == "":
				return errors.New("--cloud-provider is required: aws or azure")
			case parking && flags.provider != "azure":
				return errors.New("--parking is only for --cloud-provider=azure: drop the flag")
			case parking && cannotLaunch:
				return errors.New("--parking needs a machine, and --cannot-launch says that there will be none: drop one")
			}
			source, name, err := flags.locate(args[0])
			if err != nil {
				return err
			}
			source.Nodes = []string{"0:2:" + name}
			if parking {
				source.Nodes = []string{"0:2:Deallocate:" + name}
			}
			// The group must be emptied even if the terminal or a pipe closes.
			signal.Ignore(syscall.SIGPIPE)
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
			defer stop()
			backend, err := flags.backendMaker(nil).one(context.WithoutCancel(ctx), source)
			if err != nil {
				return err
			}
			report, err := verify.Run(ctx, backend.(sandbox.Backend), verify.Options{
				Group: name, Timing: verify.TimingOf(flags.provider), CannotLaunch: cannotLaunch,
				Confirm: func(ctx context.Context, cost string) error { return confirm(ctx, cmd, cost, yes) },
				Progress: func(step string) {
					fmt.Fprintln(cmd.ErrOrStderr(), time.Now().Format(time.TimeOnly), terminal.Line(step))
				},
			})
			if report == nil {
				return err
			}
			report.Version = currentVersion()
			if output == "json" {
				err = errors.Join(err, printJSON(cmd.OutOrStdout(), report))
			} else {
				fmt.Fprint(cmd.OutOrStdout(), report)
			}
			if !report.Passed() {
				return cmp.Or(err, errors.New("a write was denied, or the cloud broke an assumption"))
			}
			return err
		},
	}
	cmd.Flags().SortFlags = false
	addChoice(cmd, &flags.provider, "cloud-provider", "", "the group's cloud (required)", providers...)
	cmd.Flags().StringVar(&flags.cloudConfig, "cloud-config", "", "the `FILE` that serve would be given")
	cmd.Flags().StringVar(&flags.sourcesFile, "sources", "", "the `FILE` that serve would be given; GROUP is then SOURCE/NAME")
	cmd.Flags().BoolVar(&parking, "parking", false, "on Azure, also park a machine and start it")
	cmd.Flags().BoolVar(&cannotLaunch, "cannot-launch", false, "the group is broken on purpose: measure how its launch fails")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	addChoice(cmd, &output, "output", "o", "the form of the report", "text", "json")
	return cmd
}

// locate returns a group's source, without the groups that it serves, and the cloud's name for the group.
func (f *serveFlags) locate(id string) (source sources.Source, name string, err error) {
	if f.sourcesFile == "" {
		return source, id, nil
	}
	all, err := sources.Read(f.sourcesFile, f.provider)
	if err != nil {
		return source, "", err
	}
	for _, s := range all {
		if name, found := strings.CutPrefix(id, s.Name+"/"); found {
			return sources.Source{Name: s.Name, AWS: s.AWS, Azure: s.Azure}, name, nil
		}
	}
	// A slip in the prefix must not launch machines in another account.
	return source, "", fmt.Errorf("%q does not start with a source of %s: name the group as SOURCE/NAME, or drop --sources", id, f.sourcesFile)
}

func confirm(ctx context.Context, cmd *cobra.Command, cost string, yes bool) error {
	fmt.Fprintln(cmd.ErrOrStderr(), terminal.Line(cost))
	if yes {
		return nil
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Go on? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // No answer is a no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was changed: answer y, or pass --yes")
}
