package dialect

// Capabilities are what an engine can do, and how it behaves, where engines differ. Code that depends on one asks for
// it by name. Only code that chooses between the engines' own SQL asks which engine it has.
type Capabilities struct {
	// Embedded engines run in this process, on a file: they have no accounts, isolation levels or timeouts.
	Embedded bool
	// Routines are stored functions and procedures, which the generator in the database, migrations and merges need.
	Routines bool
	// Schemas lie within a database. Elsewhere a schema is a database.
	Schemas bool
	// Publications are of logical replication.
	Publications bool
	// Sequences are counters that are objects of their own.
	Sequences bool
	// Keyspaces are databases whose rows a proxy spreads over shards, by the vindexes of a VSchema.
	Keyspaces bool

	// LocalSettings last for one transaction.
	LocalSettings bool
	// ErrorsAbort means that a failed statement spoils the rest of its transaction.
	ErrorsAbort bool
	// AutocommitOptional means that a session may keep a lone statement uncommitted.
	AutocommitOptional bool
	// SessionCanRelaxCommits means that a session's setting decides whether its commits are durable.
	SessionCanRelaxCommits bool
	// DumpsOmitRoutines means that a dump has no stored routines, unless it is told to.
	DumpsOmitRoutines bool

	// FoldsColumnNames means that columns' names match in any case, even when quoted.
	FoldsColumnNames bool
	// NumberedMarkers are $1 and $2, as against ?.
	NumberedMarkers bool
	// CountsMarkers means that a statement fails unless it has exactly one marker for each argument.
	CountsMarkers bool
	// MaxParameters is the most that one statement may have.
	MaxParameters int
	// MaxResultRows is the most that one query may ask for, or zero for any number.
	MaxResultRows int
	// Arrays can be parameters.
	Arrays bool
	// CostlyPreparing means that preparing a statement opens its tables, which running it does again.
	CostlyPreparing bool

	// NullIsHighest is its place in an order that says nothing of it.
	NullIsHighest bool
	// NullsClause is NULLS FIRST and NULLS LAST.
	NullsClause bool
	// ComparesLoosely means that values of two types are converted to be compared, even if that loses something.
	ComparesLoosely bool

	// ConflictTarget means that an upsert names its unique index. Otherwise any of them can match.
	ConflictTarget bool
	// InsertAlias means that an upsert can give a name to the row that it proposes.
	InsertAlias bool
}

var (
	postgresCapabilities = Capabilities{
		Routines: true, Schemas: true, Publications: true, Sequences: true,
		LocalSettings: true, ErrorsAbort: true, SessionCanRelaxCommits: true,
		NumberedMarkers: true, MaxParameters: 65535, Arrays: true,
		NullIsHighest: true, NullsClause: true,
		ConflictTarget: true,
	}
	mariaDBCapabilities = Capabilities{
		Routines:           true,
		AutocommitOptional: true, DumpsOmitRoutines: true,
		FoldsColumnNames: true, CountsMarkers: true, MaxParameters: 65535,
		ComparesLoosely: true,
	}
	mysqlCapabilities = func() Capabilities {
		c := mariaDBCapabilities
		c.InsertAlias, c.CostlyPreparing = true, true
		return c
	}()
	vtgateCapabilities = func() Capabilities {
		c := mysqlCapabilities
		c.Keyspaces = true
		c.Routines = false
		c.InsertAlias = false
		// By default a tablet returns 10,000 rows, and vtgate holds 300,000 from all of the shards together.
		c.MaxResultRows = 1000
		return c
	}()
	sqliteCapabilities = Capabilities{
		Embedded:         true,
		FoldsColumnNames: true, MaxParameters: 32766,
		NullsClause:    true,
		ConflictTarget: true,
	}
)

// Capabilities returns those of the server's engine, or what a proxy in front of it leaves of them. The caller must not
// change them.
func (s Server) Capabilities() *Capabilities {
	if s.Lookalike == vtgate {
		return &vtgateCapabilities
	}
	return s.Engine.Capabilities()
}

// Capabilities returns the engine's. The caller must not change them.
func (e Engine) Capabilities() *Capabilities {
	switch e {
	case Postgres:
		return &postgresCapabilities
	case MySQL:
		return &mysqlCapabilities
	case MariaDB:
		return &mariaDBCapabilities
	default:
		return &sqliteCapabilities
	}
}
