package pgxid

import (
	"context"
	"database/sql"
	"reflect"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/snowkey-go/snowkey/sqltypes"
)

// Register teaches a connection to scan a BIGINT into the ID types of sqltypes without allocating. They work
// without it, through sql.Scanner, at two allocations a value. It fits a pool's configuration:
//
//	config.AfterConnect = pgxid.Register
//
// It runs no query, and its error is always nil.
func Register(_ context.Context, conn *pgx.Conn) error {
	conn.TypeMap().RegisterType(&pgtype.Type{Name: "int8", OID: pgtype.Int8OID, Codec: codec{}})
	return nil
}

type codec struct{ pgtype.Int8Codec }

func (c codec) PlanScan(m *pgtype.Map, oid uint32, format int16, target any) pgtype.ScanPlan {
	if !isID(target) {
		return c.Int8Codec.PlanScan(m, oid, format, target)
	}
	plan := new(scanPlan)
	plan.decode = c.Int8Codec.PlanScan(m, oid, format, &plan.number)
	return plan
}

func isID(target any) bool {
	_, scans := target.(sql.Scanner)
	pointer := reflect.TypeOf(target)
	return scans && pointer.Kind() == reflect.Pointer &&
		pointer.Elem().PkgPath() == reflect.TypeFor[sqltypes.ID]().PkgPath()
}

// scanPlan hands Scan a pointer to its own number, since putting a number in an interface allocates. A plan
// belongs to one connection, so to one goroutine.
type scanPlan struct {
	decode pgtype.ScanPlan
	number int64
}

func (p *scanPlan) Scan(src []byte, target any) error {
	scanner, scans := target.(sql.Scanner)
	switch {
	case !scans:
		return pgtype.ErrScanTargetTypeChanged
	case src == nil:
		return scanner.Scan(nil)
	}
	if err := p.decode.Scan(src, &p.number); err != nil {
		return err
	}
	return scanner.Scan(&p.number)
}
