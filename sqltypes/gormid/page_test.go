package gormid_test

import (
	"errors"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/snowkey-go/snowkey/sqltypes"
	"github.com/snowkey-go/snowkey/sqltypes/gormid"
)

func wantEmails(t *testing.T, users []User, want string) {
	t.Helper()
	got := ""
	for _, user := range users {
		got += user.Email
	}
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPaging(t *testing.T) {
	eachServer(t, func(t *testing.T, db fixture) {
		users := []User{
			{Email: "a", Name: "x"}, {Email: "b", Name: "y"}, {Email: "c", Name: "z"}, {Email: "d", Name: "x"},
			{Email: "e", Name: "x"}, {Email: "f", Name: "y", Posts: []Post{{}}}, {Email: "g", Name: "x"},
		}
		must(t, db.Create(users).Error)
		must(t, db.Delete(&users[3]).Error)
		base := db.Joins("Team").Preload("Posts").Where("users.name = 'x'").Or("users.name = 'y'").Order("users.name").
			Session(&gorm.Session{})

		for want, scope := range map[string]func(*gorm.DB) *gorm.DB{
			"ab": gormid.After(UserID(0)), "ef": gormid.After(users[1].ID),
			"gf": gormid.Before(UserID(0)), "eb": gormid.Before(users[5].ID),
		} {
			var found []User
			must(t, base.Scopes(scope).Limit(2).Find(&found).Error)
			wantEmails(t, found, want)
		}

		query := sqltypes.Query{Limit: 2, Descending: true, Where: "email < ? OR email = ?", Args: []any{"f", "f"}}
		first, err := gormid.Page[User](base.Offset(1), query)
		must(t, err)
		wantEmails(t, first.Rows, "fe")
		if len(first.Rows[0].Posts) != 1 {
			t.Error("the preload was lost")
		}
		query.Cursor = first.Next
		second, err := gormid.Page[User](base, query)
		must(t, err)
		wantEmails(t, second.Rows, "ba")
		query.Cursor = second.Prev
		again, err := gormid.Page[User](base, query)
		must(t, err)
		wantEmails(t, again.Rows, "fe")

		future, err := gormid.Page[User](base, sqltypes.Query{Since: time.Now().Add(time.Hour)})
		must(t, err)
		wantEmails(t, future.Rows, "")
		if _, err := gormid.Page[Team](db.DB, query); !errors.Is(err, sqltypes.ErrInvalidCursor) {
			t.Errorf("another table's cursor gave %v", err)
		}
	})
}
