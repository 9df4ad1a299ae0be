package model

import (
	"fmt"
	"strings"
	"testing"
)

// table reads columns such as "id+", where + marks a counter and * the primary key.
func table(schema, name string, columns ...string) Table {
	t := Table{Name: Name{schema, name}, Visible: schema == "public"}
	for _, spec := range columns {
		c := Column{Name: strings.TrimRight(spec, "+*"), Type: "integer", Integer: true, Narrow: true}
		if strings.Contains(spec, "+") {
			c.Source = Counter
		}
		if strings.Contains(spec, "*") {
			t.PrimaryKey = append(t.PrimaryKey, c.Name)
		}
		t.Columns = append(t.Columns, c)
	}
	return t
}

func reference(child, column, parent, parentColumn string) ForeignKey {
	return ForeignKey{Name{"public", child}, Name{"public", parent}, []string{column}, []string{parentColumn}}
}

var example = Schema{
	Tables: []Table{
		table("public", "companies", "id+*", "owner_id"),
		table("public", "users", "id+*", "company_id"),
		table("public", "profiles", "user_id*"),
		table("public", "avatars", "id+*", "profile_id"),
		table("public", "log", "billingCompanyID", "user_ids", "subject_id", "subject_type", "paid", "superuser_id"),
		table("public", "years", "year*"),
		table("public", "Mixed.Case", "Id+*"),
		table("archive", "users", "id+*"),
		table("archive", "twice", "a+", "b+"),
		table("other", "twice", "id+*"),
	},
	ForeignKeys: []ForeignKey{
		reference("companies", "owner_id", "users", "id"), reference("users", "company_id", "companies", "id"),
		reference("profiles", "user_id", "users", "id"), reference("avatars", "profile_id", "profiles", "user_id"),
	},
}

func TestSelect(t *testing.T) {
	const users = "public.users.id public.companies.owner_id public.profiles.user_id public.avatars.profile_id"
	for _, c := range []struct{ table, ref, want string }{
		{"users", "", "[" + users + "]"},
		{" PUBLIC . Users ", "", "[" + users + "]"},
		{"users", "log.paid=users", "public.profiles.user_id public.log.paid"},
		{"users", "log.paid = profiles.user_id", "public.avatars.profile_id public.log.paid]"},
		{"archive.users", "", "[archive.users.id]"},
		{`"Mixed.Case"`, "", `[public."Mixed.Case"."Id"]`},
		{"`Mixed.Case`", "", `[public."Mixed.Case"."Id"]`},
		{"years", "", "[public.years.year]"},
		{`"Users"`, "", "does not exist"},
		{"twice", "", "could be archive.twice or other.twice"},
		{"archive.twice", "", "has several auto-increment columns"},
		{"profiles", "", "takes its key from public.users.id; migrate public.users"},
		{"log", "", "has no integer key"},
		{"users", "log.missing=users", "is not a column of public.log"},
		{"users", "log.paid=nowhere", "table nowhere does not exist"},
		{"users", "log.paid=companies", "public.companies.id is the parent in a --ref, but is not being migrated"},
	} {
		var refs []Ref
		if ref, err := ParseRef(c.ref); err == nil {
			refs = append(refs, ref)
		}
		selection, err := example.Select([]string{c.table}, refs)
		if got := fmt.Sprint(selection.Members(), err); !strings.Contains(got, c.want) {
			t.Errorf("--table %s --ref %s: got %s, want %s", c.table, c.ref, got, c.want)
		}
	}
}

func TestSelectAllSaysWhatItPassesOverAndSuspects(t *testing.T) {
	selection, err := example.Select(nil, nil)
	if err != nil || len(selection.Families) != 6 {
		t.Fatalf("got %v, %v", selection.Families, err)
	}
	var got []string
	for _, skipped := range selection.Skipped {
		got = append(got, skipped.Object)
	}
	for _, suspect := range selection.Suspects {
		got = append(got, suspect.Column.Column+">"+suspect.Parent.Table)
	}
	const want = "[public.log public.years archive.twice billingCompanyID>companies user_ids>users subject_id>]"
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

// Whatever its names hold, a column can be declared with the flag that the plan suggests for it.
func FuzzSuggestedRefsResolve(f *testing.F) {
	f.Add("public", "orders", "customer_id")
	f.Add("a.b", `c"=d`, " `e` ")
	f.Fuzz(func(t *testing.T, schema, name, column string) {
		if schema == "" {
			t.Skip("only an engine without schemas has none")
		}
		own := Table{Name: Name{schema, name}, Columns: []Column{{Name: column}}, PrimaryKey: []string{column}}
		text := ColumnName{own.Name, column}.String() + "=" + own.Name.String()
		ref, err := ParseRef(text)
		if err != nil {
			t.Fatal(err)
		}
		key, err := Schema{Tables: []Table{own}}.Resolve(ref)
		if err != nil || key.Child != own.Name || key.ChildColumns[0] != column {
			t.Fatalf("%s gave %v, %v", text, key, err)
		}
	})
}
