package rowcopy

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// BatchBytes is about the size of one statement, far below any max_allowed_packet.
const BatchBytes = 1 << 18

// Batch is some rows, ready for [Conn.Load].
type Batch struct {
	Encoded []byte
	Rows    int64
}

// Producer calls add for each row. It may reuse a row's memory once add has returned.
type Producer func(ctx context.Context, add func(Row) error) error

// Pipe encodes the rows for the target, and passes them to write in batches, in order. It makes the next batch while
// the last is being written. A batch is valid only until write returns.
func Pipe(
	ctx context.Context, target Conn, fields []Field, produce Producer, write func(context.Context, Batch) error,
) error {
	group, ctx := errgroup.WithContext(ctx)
	batches := make(chan Batch)
	group.Go(func() error {
		defer close(batches)
		var current Batch
		var spare []byte // the batch before the one being written, which is done with
		send := func() error {
			select {
			case batches <- current:
				current, spare = Batch{Encoded: spare[:0]}, current.Encoded
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		err := produce(ctx, func(row Row) error {
			current.Encoded = target.AppendRow(current.Encoded, fields, row)
			current.Rows++
			if len(current.Encoded) < BatchBytes {
				return nil
			}
			return send()
		})
		if err != nil || current.Rows == 0 {
			return err
		}
		return send()
	})
	group.Go(func() error {
		for batch := range batches {
			if err := write(ctx, batch); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}
