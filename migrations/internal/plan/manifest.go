package plan

import (
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/refusal"
)

// Format is the version of the files' header, and of the control tables that their SQL keeps. A migration
// may stay half run across an upgrade, so every release must run every earlier format.
//
// Format 2 adds columns to the control tables of format 1. Its files also set their own encoding on PostgreSQL, renew prepared
// statements on MariaDB, and cope with cascades outside InnoDB on MySQL. They may have several parts, be
// reversible, and renumber.
const Format = 2

// headerFormat is the first line of each file. Whatever a later format changes, it begins the same way.
const (
	headerPrefix = "-- snowkey format %d"
	headerFormat = headerPrefix + " engine %s migration %s step %d of %d %s"
)

var validID = regexp.MustCompile(`^[0-9a-f]{8}$`)

// Manifest is what the headers of a migration's files say. Step n is goose's version n, and Phases[n-1].
type Manifest struct {
	Format int
	Engine dialect.Engine
	ID     string // safe to put in an unquoted identifier
	Phases []Phase
}

// Step returns the number of a phase's first step, or 0 if the migration has no such phase.
func (m Manifest) Step(phase Phase) int { return slices.Index(m.Phases, phase) + 1 }

// InPlaceOf returns the phase that stands for one which a migration lacks because all its parts block, or it has none.
// Then a runbook serves whatever strategy the planner has chosen. It returns any other phase as it is.
func (m Manifest) InPlaceOf(phase Phase) Phase {
	switch {
	case m.Step(Verify) > 0 || m.Step(phase) > 0:
		return phase
	case phase == Validate && m.Step(Swap) > 0:
		return Swap
	case slices.Contains([]Phase{Expand, Copy, Index, Verify, Swap, Validate}, phase):
		return Check
	}
	return phase
}

// latest returns the number of a phase's last step up to a limit, or 0.
func (m Manifest) latest(phase Phase, limit int) int {
	for step := min(limit, len(m.Phases)); step > 0; step-- {
		if m.Phases[step-1] == phase {
			return step
		}
	}
	return 0
}

// UpTo returns the step after which to stop, for a phase that the migration has, when so many steps are done.
// A phase before the swap never leads through one: it stops in the part that is next to swap. Swap and Validate mean
// those of every part.
func (m Manifest) UpTo(phase Phase, done int) int {
	end := len(m.Phases)
	switch {
	case m.Format == 1, phase == Check, phase == Finish, phase == Switch:
		return m.Step(phase)
	case phase == Swap, phase == Validate:
		return max(m.latest(phase, end), m.latest(Swap, end))
	}
	if next := slices.Index(m.Phases[min(done, end):], Swap); next >= 0 {
		end = done + next
	}
	return m.latest(phase, end)
}

// End returns the step after which to stop when no phase is named. A migration's old storage is dropped only on request,
// or on the way to the switch.
func (m Manifest) End() int {
	if m.Step(Finish) == len(m.Phases) {
		return len(m.Phases) - 1
	}
	return len(m.Phases)
}

// DownTo returns the step to go back to, for a phase that the migration has, when so many steps are done.
func (m Manifest) DownTo(phase Phase, done int) int {
	if m.Format == 1 {
		return m.Step(phase)
	}
	step := max(m.Step(phase), m.latest(phase, done))
	if phase == Validate { // which a part that blocks may lack
		step = max(step, m.latest(Swap, done))
	}
	if finish := m.latest(Finish, done); finish > step && !m.Swaps(step, done) {
		return finish // what it dropped stays dropped
	}
	return step
}

// Swaps reports whether there is a swap among the steps that follow one, up to another.
func (m Manifest) Swaps(after, upTo int) bool { return m.latest(Swap, upTo) > after }

// Reversible reports whether the swaps can be undone, when so many steps are done.
func (m Manifest) Reversible(done int) bool { return m.Step(Finish) > done }

type header struct {
	format      int
	engine      dialect.Engine
	id          string
	step, steps int
	phase       Phase
}

// ReadManifest checks that dir holds all the files of one migration and no other. The statements may have
// been edited. A refusal is a [refusal.Problem].
func ReadManifest(dir fs.FS) (Manifest, error) {
	entries, err := fs.ReadDir(dir, ".")
	if err != nil {
		return Manifest{}, fmt.Errorf("read the migration's directory: %w", err)
	}
	var m Manifest
	var first header
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasSuffix(name, ".sql") || strings.HasPrefix(name, ".") {
			continue
		}
		h, err := readHeader(dir, name)
		if err != nil {
			return Manifest{}, err
		}
		if m.Phases == nil {
			first, m = h, Manifest{Format: h.format, Engine: h.engine, ID: h.id}
		}
		if h.id != first.id {
			return Manifest{}, problem(name, "belongs to another plan than the files before it", ownDirectory)
		}
		if h.step != len(m.Phases)+1 {
			break
		}
		m.Phases = append(m.Phases, h.phase)
	}
	switch {
	case first.id == "":
		return Manifest{}, problem("the directory", "holds no migration files", "write some with snowkey migrate plan")
	case len(m.Phases) != first.steps:
		return Manifest{}, problem(fmt.Sprintf("the file of step %d of %d", len(m.Phases)+1, first.steps), "is missing",
			"restore it")
	}
	return m, nil
}

const ownDirectory = "keep each migration in a directory of its own"

func readHeader(dir fs.FS, name string) (header, error) {
	content, err := fs.ReadFile(dir, name)
	if err != nil {
		return header{}, err
	}
	line, _, _ := strings.Cut(string(content), "\n")
	var h header
	if _, err := fmt.Sscanf(line, headerPrefix, &h.format); err != nil {
		return header{}, problem(name, "does not begin with the line that snowkey migrate plan writes", ownDirectory)
	}
	if h.format > Format {
		return header{}, problem(name, fmt.Sprintf("has format %d, and this snowkey reads up to %d", h.format, Format),
			"upgrade snowkey")
	}
	_, err = fmt.Sscanf(line, headerFormat, &h.format, &h.engine, &h.id, &h.step, &h.steps, &h.phase)
	if err != nil || !validID.MatchString(h.id) || h.step < 1 || h.step > h.steps {
		return header{}, problem(name, "has a damaged first line", "restore the file")
	}
	if want := fileName(h.step, h.phase); name != want {
		return header{}, problem(name, "was written as "+want, "give it that name again, or remove it if it is a copy")
	}
	return h, nil
}

func problem(object, cause, remedy string) error {
	return refusal.Problem{Object: object, Cause: cause, Remedy: remedy}
}
