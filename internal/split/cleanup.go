package split

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/refusal"
)

// pagesPerBatch bounds a DELETE to a megabyte of its table, with the usual size of page.
const pagesPerBatch = 128

// withoutTriggers is for deleting rows that live on elsewhere. No cascade, audit trigger or rule may take them for
// gone. It also turns off the fence and the foreign keys, so tables can go in any order.
const withoutTriggers = "SET LOCAL session_replication_role = replica"

func (s *split) cleanUp(ctx context.Context) error {
	s.request.Progress(CleaningUp, 0, 0)
	if s.subscribed {
		if err := s.dropSubscription(ctx); err != nil {
			return err
		}
		if err := execute(ctx, s.target.Session, dropRecord); err != nil {
			return onShard(s.target, "drop the record of the split", err)
		}
	}
	for _, step := range []func(context.Context) error{s.unpublish, s.noteBrokenReferences, s.deleteCopies, s.unfence} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if broken := s.record.brokenReferences.String; broken != "" {
		return refusal.Problem{
			Object: "the split", Cause: "is complete, but rows written just before the switch may now lack their parents",
			Remedy: "look for those on both shards, and mend them:" + broken,
		}
	}
	return nil
}

// noteBrokenReferences finds references across buckets that were written after the last check. That takes too long
// for the pause, and cannot be done once the copies are gone, so the answer is kept in the record.
func (s *split) noteBrokenReferences(ctx context.Context) error {
	if s.record.brokenReferences.Valid {
		return nil
	}
	var problems refusal.Problems
	if err := s.checkReferences(ctx, &problems); err != nil {
		return err
	}
	var found string
	for _, p := range problems {
		found += "\n  " + p.Object + " " + p.Cause
	}
	s.record.brokenReferences = sql.NullString{String: found, Valid: true}
	_, err := s.source.Session.ExecContext(ctx, "UPDATE snowkey.split SET broken_references = $1", found)
	return onShard(s.source, "record the references", err)
}

func (s *split) deleteCopies(ctx context.Context) error {
	tables, err := s.readTables(ctx, s.source)
	if err != nil {
		return err
	}
	for i, t := range tables {
		s.request.Progress(CleaningUp, int64(i), int64(len(tables)))
		if t.shared() {
			continue
		}
		if err := s.deleteFrom(ctx, t); err != nil {
			return onShard(s.source, "delete the moved rows of "+t.String(), err)
		}
	}
	return nil
}

// deleteFrom walks a table by page, which needs no key or index. The fence keeps the copies where they are, so it
// takes a second walk only if the table was rewritten meanwhile.
func (s *split) deleteFrom(ctx context.Context, t table) error {
	const size = "SELECT pg_relation_size($1::text::regclass) / current_setting('block_size')::int"
	copies := " FROM ONLY " + t.quoted() + " WHERE " + s.moving(t, "")
	for {
		anyLeft, err := value[bool](ctx, s.source.Session, "SELECT EXISTS (SELECT"+copies+")")
		if err != nil || !anyLeft {
			return err
		}
		pages, err := value[int64](ctx, s.source.Session, size, t.quoted())
		if err != nil {
			return err
		}
		for first := int64(0); first < pages; first += pagesPerBatch {
			batch := fmt.Sprintf("DELETE%s AND ctid >= '(%d,0)' AND ctid < '(%d,0)'", copies, first, first+pagesPerBatch)
			if err := s.deleteBatch(ctx, batch); err != nil {
				return err
			}
		}
	}
}

func (s *split) deleteBatch(ctx context.Context, statement string) error {
	return inTx(ctx, s.source, func(tx *metadata.Tx) error {
		if err := execute(ctx, tx, withoutTriggers); err != nil {
			return err
		}
		result, err := tx.ExecContext(ctx, statement)
		if err != nil {
			return err
		}
		deleted, err := result.RowsAffected()
		s.result.Deleted += deleted
		return err
	})
}
