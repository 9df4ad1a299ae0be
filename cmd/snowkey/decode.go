package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/snowkey-go/snowkey/cmd/snowkey/internal/pasted"
	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/sqltypes"
)

const (
	timeFormat     = "2006-01-02T15:04:05.000Z07:00"
	decodeRow      = "%-19v  %-24v  %5v  %8v  %v\n"
	maxErrorsShown = 20
)

func decodeCommand() *cobra.Command {
	var (
		d      decoder
		base32 bool
	)
	cmd := &cobra.Command{
		Use:   "decode [ID...]",
		Short: "Show the time, node and sequence of IDs",
		Long: `Show the time, node and sequence of IDs, given as arguments or on standard input.

IDs may be decimal or base32, and may be pasted with their quotes, commas, brackets, header or table
frame. What cannot be read is reported with its line, the rest is still decoded, and the exit status is 1.`,
		Example: `  snowkey decode 1541815603606036480
  snowkey decode --layout discord 175928847299117063
  psql -c 'SELECT id FROM orders LIMIT 5' | snowkey decode --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			parse := pasted.DecimalOrBase32
			if base32 {
				parse = sqltypes.ParseBase32
			}
			d.out, d.messages = bufio.NewWriter(cmd.OutOrStdout()), cmd.ErrOrStderr()
			items := pasted.Read(d.flushing(interruptible(cmd.Context(), cmd.InOrStdin())), parse)
			if len(args) > 0 {
				// Joined, since the shell splits a number that has spaces between its thousands.
				items = slices.Values(pasted.Line(strings.Join(args, " "), parse))
			}
			for item := range items {
				if err := cmd.Context().Err(); err != nil {
					return err
				}
				d.decode(item)
			}
			return d.finish()
		},
	}
	addLayoutFlag(cmd, &d.layout)
	cmd.Flags().BoolVar(&d.asJSON, "json", false, "print one JSON object a line")
	cmd.Flags().BoolVar(&base32, "base32", false, "read every ID as base32, even one that is all digits")
	cmd.SetFlagErrorFunc(explainNegativeID)
	return cmd
}

// explainNegativeID catches `decode -5`, which the flag parser takes for an unknown flag.
func explainNegativeID(_ *cobra.Command, err error) error {
	_, word, _ := strings.Cut(err.Error(), "' in ")
	if len(word) > 1 && strings.Trim(word[1:], "0123456789") == "" {
		_, err = sqltypes.Parse(word)
	}
	return err
}

type decoder struct {
	layout   idgen.Layout
	asJSON   bool
	out      *bufio.Writer // its first error is kept for the final Flush
	messages io.Writer

	decoded, failed int
	noted           []string
}

type decodedID struct {
	ID       sqltypes.ID `json:"id"`
	Time     string      `json:"time"`
	Node     int64       `json:"node"`
	Sequence int64       `json:"sequence"`
	Base32   string      `json:"base32"`
}

func (d *decoder) decode(item pasted.Item) {
	if item.Header {
		d.say(item, "skipped as a header")
		return
	}
	parts, err := d.layout.Decode(int64(item.ID))
	if err = errors.Join(item.Err, err); err != nil {
		if d.failed++; d.failed <= maxErrorsShown {
			d.say(item, maskPasswords(err.Error()))
		}
		return
	}

	row := decodedID{item.ID, parts.Time.Format(timeFormat), parts.Node, parts.Sequence, item.ID.Base32()}
	if d.asJSON {
		_ = json.NewEncoder(d.out).Encode(row)
	} else {
		if d.decoded == 0 {
			fmt.Fprintf(d.out, decodeRow, "ID", "TIME", "NODE", "SEQUENCE", "BASE32")
		}
		fmt.Fprintf(d.out, decodeRow, row.ID, row.Time, row.Node, row.Sequence, row.Base32)
	}
	d.decoded++
	if doubt := d.doubt(item.ID, parts); doubt != "" && !slices.Contains(d.noted, doubt) {
		d.noted = append(d.noted, doubt)
		d.say(item, fmt.Sprintf("note: %d %s", item.ID, doubt))
	}
}

// doubt says why a valid ID's decoding may mislead.
func (d *decoder) doubt(id sqltypes.ID, parts idgen.Parts) string {
	switch {
	case parts.Time.Before(d.layout.Epoch().Add(time.Hour)):
		return "looks like an auto-increment key, which carries no time"
	case parts.Time.After(time.Now().Add(24 * time.Hour)):
		return "is dated in the future; it may have another --layout"
	case id > 1e18 && id%10_000 == 0:
		return "ends in zeros; if it came through a spreadsheet, its node and sequence are lost"
	}
	return ""
}

func (d *decoder) say(item pasted.Item, message string) {
	_ = d.out.Flush() // keeps the two streams in order on a terminal
	if item.Line > 0 {
		message = fmt.Sprintf("line %d: %s", item.Line, message)
	}
	fmt.Fprintln(d.messages, "snowkey:", message)
}

// flushing shows the results so far before each wait for input, so that decode can follow a log.
func (d *decoder) flushing(r io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		if err := d.out.Flush(); err != nil {
			return 0, err
		}
		return r.Read(p)
	})
}

func (d *decoder) finish() error {
	switch err := d.out.Flush(); {
	case err != nil:
		return err
	case d.failed > 0:
		return fmt.Errorf("%d of %d could not be decoded", d.failed, d.failed+d.decoded)
	case d.decoded == 0:
		return errors.New("no ID was found; give IDs as arguments or on standard input")
	}
	return nil
}
