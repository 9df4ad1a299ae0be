// Package mysql is the migration engine for MySQL and MariaDB.
//
// Neither server can widen a column that a foreign key uses, so the online strategy builds a shadow of every
// table in the family, and of every table that points at one of those, and exchanges them all in one RENAME.
//
// It rests on one invariant. A mirror trigger repeats each row change on the shadow, in the same transaction
// and before any trigger of the user's. Cascades fire no triggers, but the shadows' own foreign keys repeat
// them. So shadows that once equal their originals stay equal. The copy reaches that state parents first, and
// where a cascade can outrun it (see [group]) it repairs until one snapshot shows no difference.
//
// reversible.go says how a swap is undone, and step_renumber.go how the switch is.
//
// Reading the server (read*.go) is apart from planning, which is a pure function of a [database].
package mysql
