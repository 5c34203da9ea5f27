// Package adapter brings in systems that cannot be changed. An adapter answers an app's messages by
// calling a service, a database or a command, and a poll sends a database's new rows.
package adapter

import (
	"context"
	"log/slog"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/supervise"
	"dxp/internal/wait"
)

// Manager runs the adapters and polls of a node's configuration.
type Manager struct {
	adapters *supervise.Group[adapterPlan, *reporter]
	polls    *supervise.Group[pollPlan, *reporter]
}

// Start runs each adapter and poll, and follows changes to the configuration. It waits for no
// target. Commands run only from the folder commands, and not at all if that is "".
func Start(x *exchange.Exchange, commands string, log *slog.Logger) *Manager {
	return &Manager{
		adapters: supervise.Start(x, adapterPlans, func(name string, plan adapterPlan) (*reporter, func()) {
			r := newReporter(Adapter, name, log, append(plan.WithVariables(), plan.database.written)...)
			a := &adapter{adapterPlan: plan, reporter: r, x: x, session: x.As(plan.App), commands: commands}
			return r, r.keepRunning(a.run)
		}),
		polls: supervise.Start(x, pollPlans, func(name string, plan pollPlan) (*reporter, func()) {
			r := newReporter(Poll, name, log, plan.database.written)
			p := &poller{pollPlan: plan, reporter: r, x: x, session: x.As(plan.App)}
			return r, r.keepRunning(p.run)
		}),
	}
}

// Stop ends them all, after a short wait for calls that are under way. Call it before the exchange is closed.
func (m *Manager) Stop() {
	m.polls.Stop()
	m.adapters.Stop()
}

// Status describes the adapters and then the polls, each in order of name.
func (m *Manager) Status() (all []Status) {
	for _, r := range append(m.adapters.Workers(), m.polls.Workers()...) {
		all = append(all, r.snapshot())
	}
	return all
}

// source is a database of the configuration.
type source struct {
	written, url string
	err          error
}

func sourceFor(doc *config.Document, name string) source {
	url, err := doc.DatabaseURL(name)
	return source{doc.Databases[name], url, err}
}

// A plan is all the settings that a worker depends on.
type (
	adapterPlan struct {
		config.Adapter
		database source
	}
	pollPlan struct {
		config.Poll
		database source
	}
)

func adapterPlans(doc *config.Document) map[string]adapterPlan {
	plans := map[string]adapterPlan{}
	for name, settings := range doc.Adapters {
		plan := adapterPlan{Adapter: settings}
		if settings.SQL != nil {
			plan.database = sourceFor(doc, settings.SQL.Database)
		}
		plans[name] = plan
	}
	return plans
}

func pollPlans(doc *config.Document) map[string]pollPlan {
	plans := map[string]pollPlan{}
	for name, settings := range doc.Polls {
		plans[name] = pollPlan{settings, sourceFor(doc, settings.Database)}
	}
	return plans
}

// keepRunning calls run again whenever it fails, after a pause.
func (r *reporter) keepRunning(run func(context.Context) error) (stop func()) {
	return supervise.Go(func(ctx context.Context) {
		for err := run(ctx); ctx.Err() == nil && wait.Pause(ctx, r.noteTrouble(err)); {
			err = run(ctx)
		}
	})
}
