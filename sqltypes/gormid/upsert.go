package gormid

import (
	"database/sql"
	"errors"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"
)

// rowsPerQuery stays well within every engine's limit on a query's columns.
const rowsPerQuery = 200

// upsert is an INSERT with an ON CONFLICT clause.
type upsert struct {
	rows     *newRows
	conflict clause.OnConflict
	keys     []uniqueKey
}

// uniqueKey is a set of columns, other than the primary key, on which rows may have conflicted.
type uniqueKey struct {
	fields []*schema.Field
	where  []clause.Expression // of a partial index
}

// readStoredIDs gives the rows of an upsert the IDs of the rows that they landed on. It asks afterwards, since
// MySQL has no RETURNING, and since elsewhere that leaves out the rows that did not change.
func readStoredIDs(db *gorm.DB) error {
	saved, _ := db.InstanceGet(upsertKey)
	u, upserted := saved.(upsert)
	if !upserted || db.DryRun {
		return nil
	}
	r, conflict, keys, isMySQL := u.rows, u.conflict, u.keys, db.Name() == "mysql"
	allWritten := db.RowsAffected == int64(len(r.rows))
	onKey := len(conflict.Columns) == 1 && conflict.Columns[0].Name == r.key.DBName
	// MySQL ignores the columns named, and its count of rows cannot tell inserts from updates.
	if isMySQL && len(keys) == 0 && allWritten || !isMySQL && (onKey || conflict.DoNothing && allWritten) {
		return nil
	}
	for rows := range slices.Chunk(r.rows, rowsPerQuery) {
		absent, err := r.absent(db, rows)
		if err != nil {
			return err
		}
		stored, err := r.findBy(db, keys, absent, isMySQL)
		if err != nil {
			return err
		}
		for i, row := range absent {
			switch {
			case stored[i].Valid || row.generated && conflict.DoNothing:
				r.setID(row, stored[i].Int64)
			case row.generated:
				return errors.New("the upsert updated a row that cannot be found again; " +
					"name the columns of its unique index in OnConflict.Columns")
			}
		}
	}
	return nil
}

// uniqueKeys returns the columns that the clause names, or else the unique indexes that the model declares.
func (p *plugin) uniqueKeys(model *schema.Schema, key *schema.Field, conflict clause.OnConflict) []uniqueKey {
	named := uniqueKey{where: conflict.TargetWhere.Exprs}
	for _, column := range conflict.Columns {
		named.fields = append(named.fields, model.LookUpField(column.Name))
	}
	if len(named.fields) > 0 && !slices.Contains(named.fields, nil) && !slices.Contains(named.fields, key) {
		return []uniqueKey{named}
	}
	return p.declaredKeys(model)
}

// declaredKeys returns the unique indexes in a model's tags. It reads them once, since ParseIndexes writes to the
// model, which all goroutines share.
func (p *plugin) declaredKeys(model *schema.Schema) []uniqueKey {
	p.mu.Lock()
	defer p.mu.Unlock()
	keys, known := p.declared[model]
	if known {
		return keys
	}
	for _, field := range model.Fields {
		if field.Unique && !field.PrimaryKey {
			keys = append(keys, uniqueKey{fields: []*schema.Field{field}})
		}
	}
	for _, index := range model.ParseIndexes() {
		if index.Class != "UNIQUE" {
			continue
		}
		var key uniqueKey
		for _, option := range index.Fields {
			key.fields = append(key.fields, option.Field)
		}
		if index.Where != "" {
			key.where = []clause.Expression{clause.Expr{SQL: index.Where}}
		}
		keys = append(keys, key)
	}
	p.declared[model] = keys
	return keys
}

// query returns a session for a raw query on the connection or transaction that made the upsert.
func query(db *gorm.DB, text string, vars ...any) *gorm.DB {
	return db.Session(&gorm.Session{NewDB: true}).Raw(text, vars...)
}

func tableOf(db *gorm.DB) any {
	if db.Statement.TableExpr != nil {
		return *db.Statement.TableExpr
	}
	return clause.Table{Name: db.Statement.Table}
}

// absent returns the rows whose IDs are not in the table.
func (r *newRows) absent(db *gorm.DB, rows []newRow) ([]newRow, error) {
	// An ID that a map gives as anything but a number is the caller's own business.
	rows = slices.DeleteFunc(slices.Clone(rows), func(row newRow) bool { return r.id(row) == 0 })
	ids := make([]int64, len(rows))
	for i, row := range rows {
		ids[i] = r.id(row)
	}
	var present []int64
	key := clause.Column{Name: r.key.DBName}
	err := query(db, "SELECT ? FROM ? WHERE ? IN ?", key, tableOf(db), key, ids).Scan(&present).Error
	return slices.DeleteFunc(rows, func(row newRow) bool { return slices.Contains(present, r.id(row)) }), err
}

// findBy returns, for each row, the ID of a stored row that shares one of its unique keys. The server compares
// the values, since only it knows their collation.
func (r *newRows) findBy(db *gorm.DB, keys []uniqueKey, rows []newRow, lock bool) ([]sql.NullInt64, error) {
	stored := make([]sql.NullInt64, len(rows))
	if len(keys) == 0 || len(rows) == 0 {
		return stored, nil
	}
	subquery := "(SELECT ? FROM ? WHERE ? LIMIT 1)"
	if lock { // or a row that committed after this transaction's snapshot would be missed
		subquery = "(SELECT ? FROM ? WHERE ? LIMIT 1 LOCK IN SHARE MODE)"
	}
	var vars, dest []any
	for i, row := range rows {
		vars = append(vars, clause.Column{Name: r.key.DBName}, tableOf(db), r.sharesAKey(row, keys))
		dest = append(dest, &stored[i])
	}
	text := "SELECT " + strings.Join(slices.Repeat([]string{subquery}, len(rows)), ", ")
	return stored, query(db, text, vars...).Row().Scan(dest...)
}

func (r *newRows) sharesAKey(row newRow, keys []uniqueKey) clause.Expression {
	var (
		alternatives []string
		vars         []any
	)
	for _, key := range keys {
		var terms []string
		for _, field := range key.fields {
			// Unlike clause.Eq, this matches no NULL, just as a unique index does not.
			terms = append(terms, "? = ?")
			vars = append(vars, clause.Column{Name: field.DBName}, r.argument(row, field))
		}
		for _, condition := range key.where {
			terms = append(terms, "( ? )")
			vars = append(vars, condition)
		}
		alternatives = append(alternatives, strings.Join(terms, " AND "))
	}
	return clause.Expr{SQL: strings.Join(alternatives, " OR "), Vars: vars}
}
