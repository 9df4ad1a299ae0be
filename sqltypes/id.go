package sqltypes

import (
	"database/sql/driver"
	"strconv"
)

// ID is a primary key: a BIGINT in the database, and a decimal string in text and JSON.
//
// An ID knows no layout; idgen.Layout decodes one. Zero means "not assigned yet" to the insert helpers.
// An ID is never negative: parsing, scanning and marshalling all refuse one that is.
type ID int64

// String returns the ID in decimal. GORM pastes any other string into SQL, so it can be nothing else.
func (id ID) String() string { return strconv.FormatInt(int64(id), 10) }

// Value implements [driver.Valuer]. With a pointer receiver, some modes of pgx would send String instead.
func (id ID) Value() (driver.Value, error) { return int64(id), nil }

// Scan implements [database/sql.Scanner] for integer, decimal and text columns. NULL is an error, and so is
// a floating-point number, which may have lost digits.
func (id *ID) Scan(src any) error { return scan(id, src) }

// MarshalText returns the ID in decimal.
func (id ID) MarshalText() ([]byte, error) { return appendText(nil, id) }

// UnmarshalText reads what [Parse] reads.
func (id *ID) UnmarshalText(text []byte) error { return unmarshalText(id, text) }

// MarshalJSON writes a string, since JavaScript rounds numbers above 2^53.
func (id ID) MarshalJSON() ([]byte, error) { return appendJSON(nil, id) }

// UnmarshalJSON reads a string or an integer written out in full. As usual in JSON, null changes nothing.
func (id *ID) UnmarshalJSON(data []byte) error { return unmarshalJSON(id, data) }

// GormDataType keeps GORM's AutoMigrate from making the column auto-increment.
func (ID) GormDataType() string { return columnType }

// IDOf is the ID of a T. It behaves as [ID] does, but passing a user's where an order's belongs does not
// compile:
//
//	type UserID = sqltypes.IDOf[User]
//	type OrderID = sqltypes.IDOf[Order]
//
// Declare these as aliases, with "=": a defined type would lose the methods. Where a struct refers to its own
// kind, spell the field Null[IDOf[User]]: with the alias inside Null, the Go 1.26 compiler may crash.
type IDOf[T any] int64

// String is like [ID.String].
func (id IDOf[T]) String() string { return ID(id).String() }

// Base32 is like [ID.Base32].
func (id IDOf[T]) Base32() string { return ID(id).Base32() }

// Value is like [ID.Value].
func (id IDOf[T]) Value() (driver.Value, error) { return int64(id), nil }

// Scan is like [ID.Scan].
func (id *IDOf[T]) Scan(src any) error { return scan(id, src) }

// MarshalText is like [ID.MarshalText].
func (id IDOf[T]) MarshalText() ([]byte, error) { return appendText(nil, id) }

// UnmarshalText is like [ID.UnmarshalText].
func (id *IDOf[T]) UnmarshalText(text []byte) error { return unmarshalText(id, text) }

// MarshalJSON is like [ID.MarshalJSON].
func (id IDOf[T]) MarshalJSON() ([]byte, error) { return appendJSON(nil, id) }

// UnmarshalJSON is like [ID.UnmarshalJSON].
func (id *IDOf[T]) UnmarshalJSON(data []byte) error { return unmarshalJSON(id, data) }

// GormDataType is like [ID.GormDataType].
func (IDOf[T]) GormDataType() string { return columnType }

const columnType = "bigint"
