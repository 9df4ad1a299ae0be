package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/snowkey-go/snowkey/internal/kit"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

// exportSchema adds the migration files that a goose folder lacks, numbered after those that it has.
func exportSchema(cmd *cobra.Command, flags initFlags) error {
	if flags.export == "" {
		return usagef("--export needs a directory")
	}
	if cmd.Flags().Changed("nodes") || cmd.Flags().Changed("layout") {
		return usagef("the exported files hold no range or layout, since the same files go to every database; " +
			"export without --nodes and --layout, and pass those to init after the files have run")
	}
	source, err := filesToExport(cmd, flags)
	if err != nil {
		return err
	}
	entries, err := fs.ReadDir(source, ".")
	if err != nil {
		return err
	}
	folder, err := readGooseFolder(flags.export)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		version, title, _ := splitMigrationName(entry.Name())
		if flags.leasesOnly && version == kit.GeneratorVersion {
			continue
		}
		if existing, found := folder.byTitle[title]; found {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s is there already.\n", filepath.Join(flags.export, existing))
			continue
		}
		content, err := fs.ReadFile(source, entry.Name())
		if err != nil {
			return err
		}
		path := filepath.Join(flags.export, folder.nextVersion(time.Now())+"_"+title)
		if err := os.WriteFile(path, content, 0o666); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), path)
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "After goose has run the files, give each database its own nodes: "+
		"snowkey init --nodes A-B")
	return nil
}

func filesToExport(cmd *cobra.Command, flags initFlags) (fs.FS, error) {
	if flags.engine != "" {
		aliases := strings.NewReplacer("postgresql", "postgres", "sqlite3", "sqlite")
		source, err := schema.Files(schema.Engine(aliases.Replace(strings.ToLower(flags.engine))))
		if err != nil {
			return nil, wrongUsage(err)
		}
		return source, nil
	}
	if flags.dsn == "" && os.Getenv(dsnVariable) == "" {
		return nil, usagef("the files differ by engine; pass --engine postgres, mysql, mariadb or sqlite, or --dsn")
	}
	db, err := connect(cmd.Context(), flags.dsn)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	engine, err := kit.Detect(cmd.Context(), db)
	if err != nil {
		return nil, err
	}
	return schema.Files(schema.Engine(engine))
}

// gooseFolder is the migrations that a directory holds.
type gooseFolder struct {
	byTitle map[string]string // each file's name, by what follows its version
	highest int64
	digits  int // in the highest version, as it is written
}

// readGooseFolder creates the directory if it is missing.
func readGooseFolder(dir string) (*gooseFolder, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	folder := &gooseFolder{byTitle: map[string]string{}, digits: 5}
	for _, entry := range entries {
		version, title, ok := splitMigrationName(entry.Name())
		if !ok {
			continue
		}
		folder.byTitle[title] = entry.Name()
		if version > folder.highest {
			folder.highest, folder.digits = version, strings.Index(entry.Name(), "_")
		}
	}
	return folder, nil
}

// nextVersion continues the folder's numbering: a count or, as goose writes by default, the time.
func (f *gooseFolder) nextVersion(now time.Time) string {
	const timestamp = "20060102150405"
	if last, err := time.Parse(timestamp, strconv.FormatInt(f.highest, 10)); err == nil {
		next := now.UTC().Truncate(time.Second)
		if !next.After(last) {
			next = last.Add(time.Second)
		}
		f.highest, _ = strconv.ParseInt(next.Format(timestamp), 10, 64) // 14 digits
	} else {
		f.highest++
	}
	return fmt.Sprintf("%0*d", f.digits, f.highest)
}

func splitMigrationName(name string) (version int64, title string, ok bool) {
	number, title, _ := strings.Cut(name, "_")
	version, err := strconv.ParseInt(number, 10, 64)
	return version, title, err == nil && (filepath.Ext(title) == ".sql" || filepath.Ext(title) == ".go")
}
