package migrations

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/snowkey-go/snowkey/internal/pause"
	"github.com/snowkey-go/snowkey/migrations/internal/engine"
)

// This file has what runs beside the files, on the pool's other connections.

const defaultConnections = 2

// poll has some goroutines call work a few times a second each, until stop is called.
func poll(ctx context.Context, goroutines int, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var polling sync.WaitGroup
	for range goroutines {
		polling.Go(func() {
			for pause.For(ctx, pollInterval) == nil {
				work(ctx)
			}
		})
	}
	return func() {
		cancel()
		polling.Wait()
	}
}

// watch reports progress until stop is called.
func (r *runner) watch(ctx context.Context) (stop func()) {
	if r.options.Progress == nil {
		return func() {}
	}
	return poll(ctx, 1, func(ctx context.Context) {
		// An error here is the runner's to meet and report.
		if state, err := r.engine.State(ctx, r.db, r.manifest); err == nil && state.Running {
			if progress := r.status(state).Progress; progress.Phase != "" {
				r.options.Progress(progress)
			}
		}
	})
}

// watchReplicas lets the engine throttle by the replicas' lag until stop is called.
func (r *runner) watchReplicas(ctx context.Context) (stop func(), err error) {
	watcher, watches := r.engine.(engine.ReplicaWatcher)
	switch {
	case len(r.options.Replicas) == 0:
		return func() {}, nil
	case !watches:
		return nil, refuse(r.manifest.Engine.Product(), "reports its replicas' lag itself", "name no replica")
	case r.db.Stats().MaxOpenConnections == 1:
		return nil, errors.New("migrations: watching replicas needs a pool of at least two connections")
	}
	// An error on the primary is the runner's to meet and report.
	r.look = func(ctx context.Context) { _ = watcher.WatchReplicas(ctx, r.db, r.options.Replicas, r.manifest) }
	return poll(ctx, 1, r.look), nil
}

// help lets other connections share the work of the files until stop is called.
func (r *runner) help(ctx context.Context) (stop func()) {
	helper, ok := r.engine.(engine.Helper)
	if !ok {
		return func() {}
	}
	helpers := cmp.Or(r.options.Connections, defaultConnections) - 1
	if limit := r.db.Stats().MaxOpenConnections; limit > 0 {
		helpers = min(helpers, limit-2) // one runs the files, and one must stay free to watch the replicas
	}
	return poll(ctx, helpers, func(ctx context.Context) {
		// The runner does whatever a helper leaves, and reports any error that is not the helper's alone.
		if err := helper.Help(ctx, r.db, r.manifest); err != nil && ctx.Err() == nil {
			r.log.DebugContext(ctx, "a helping connection stopped", "error", err)
		}
	})
}
