package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/snowkey-go/snowkey/migrations"
)

func progressLabel(p migrations.Progress) string {
	label := strings.TrimSpace(string(p.Phase) + " " + p.Object)
	if p.Waiting != "" {
		label += ", waiting for " + p.Waiting
	}
	return label
}

func printMigrationStatus(out io.Writer, s migrations.Status) {
	summary := "stopped; \"snowkey migrate up\" resumes it"
	switch {
	case s.Undoing && !s.Running:
		summary = "stopped on its way down; run that down again"
	case len(s.Pending) == 0 && !s.Undoing:
		summary = "complete"
	case s.Running:
		summary = "running"
	case s.Pending[0] == migrations.Finish:
		summary = "swapped, and keeps its old storage; \"snowkey migrate down\" goes back, and \"finish\" drops it"
	case len(s.Done) == 0:
		summary = "not started"
	}
	fmt.Fprintf(out, "Migration %s is %s.\n", s.ID, summary)
	for _, phase := range s.Done {
		fmt.Fprintf(out, "  %-9s done\n", phase)
	}
	for i, phase := range s.Pending {
		state, p := "pending", s.Progress
		if i == 0 {
			if s.Running {
				state = strings.TrimSpace("running " + p.Object)
			}
			if p.Total > 0 {
				state += fmt.Sprintf(", %d%%", 100*p.Done/p.Total)
			}
			if p.Waiting != "" {
				state += ", waiting for " + p.Waiting
			}
		}
		fmt.Fprintf(out, "  %-9s %s\n", phase, state)
	}
}
