package shardsim

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/snowkey-go/snowkey/shardsim/internal/shard"
	"github.com/snowkey-go/snowkey/shardsim/internal/workload"
)

// batchRows is the size of each INSERT, which is a transaction of its own.
const batchRows = 500

// load is one key's tables, and the stream of rows that fills them.
type load struct {
	key      Key
	spec     workload.Spec
	stream   *workload.Stream
	tables   []*shard.Table
	progress *meter
	pace     *pace
}

// newLoad makes a trial's empty tables.
func (r *runner) newLoad(ctx context.Context, t trial) (*load, error) {
	stream, err := workload.NewStream(t.spec)
	if err != nil {
		return nil, err
	}
	l := &load{key: t.key, spec: t.spec, stream: stream, progress: r.progress, pace: newPace(r.Rows, t.shards)}
	for i := range t.shards {
		table, err := r.cluster.Create(ctx, i, t.design)
		if err != nil {
			return nil, err
		}
		l.tables = append(l.tables, table)
	}
	return l, l.setOffsets(ctx, 0, func(int) bool { return true })
}

// setOffsets has the chosen shards count in steps of the number of shards, from above floor. Other keys than
// Offset have nothing to set.
func (l *load) setOffsets(ctx context.Context, floor int64, chosen func(index int) bool) error {
	for i, table := range l.tables {
		if l.key != Offset || !chosen(i) {
			continue
		}
		counter := shard.Counter{Step: int64(len(l.tables)), Offset: int64(i + 1), Floor: floor}
		if err := table.SetCounter(ctx, counter); err != nil {
			return err
		}
	}
	return nil
}

// fill inserts the stream's next rows. All shards work at once, but each gets its rows in order of creation
// over one connection, so that its tree depends on the seed and not on the scheduler.
func (l *load) fill(ctx context.Context, rows int64) (err error) {
	writers := make([]*shard.Writer, len(l.tables))
	for i, table := range l.tables {
		if writers[i], err = table.Writer(ctx); err != nil {
			return err
		}
		defer func() {
			if closeErr := writers[i].Close(ctx); err == nil {
				err = closeErr
			}
		}()
	}
	group, groupCtx := errgroup.WithContext(ctx)
	queues := make([]chan []workload.Row, len(writers))
	l.pace.resume()
	for i, writer := range writers {
		queues[i] = make(chan []workload.Row, 2)
		group.Go(func() error {
			for batch := range queues[i] {
				if err := writer.Insert(groupCtx, batch); err != nil {
					return err
				}
				l.pace.add(len(batch))
				l.progress.add(int64(len(batch)))
			}
			return nil
		})
	}
	group.Go(func() error { return l.deal(groupCtx, rows, queues) })
	return group.Wait()
}

// deal routes rows to the shards' queues in batches, and then closes the queues.
func (l *load) deal(ctx context.Context, rows int64, queues []chan []workload.Row) error {
	batches := make([][]workload.Row, len(queues))
	send := func(i int) {
		select {
		case queues[i] <- batches[i]:
		case <-ctx.Done():
		}
		batches[i] = make([]workload.Row, 0, batchRows)
	}
	var err error
	for ; rows > 0 && ctx.Err() == nil; rows-- {
		var row workload.Row
		var i int
		if row, i, err = l.stream.Next(len(queues)); err != nil {
			break
		}
		if batches[i] = append(batches[i], row); len(batches[i]) == batchRows {
			send(i)
		}
	}
	for i, queue := range queues {
		if len(batches[i]) > 0 {
			send(i)
		}
		close(queue)
	}
	return errors.Join(err, ctx.Err())
}
