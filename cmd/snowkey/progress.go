package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

const logInterval = 5 * time.Second

// progress shows one stage of work at a time: as a bar on a terminal, and as occasional lines in a log.
type progress struct {
	out  io.Writer
	bars *mpb.Progress // nil unless out is a terminal

	mu       sync.Mutex
	stage    stage
	bar      *mpb.Bar
	loggedAt time.Time
}

type stage struct {
	label string
	began time.Time
	// from is the work that was already done when the stage began, as after a resume.
	from int64
}

func newProgress(out io.Writer) *progress {
	p := &progress{out: out}
	if isTerminal(out) {
		p.bars = mpb.New(mpb.WithOutput(out), mpb.WithWidth(30))
	}
	return p
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// update reports that done of total units are finished. A new label starts a new stage, and a total of
// zero means that it is unknown.
func (p *progress) update(label string, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if label != p.stage.label {
		p.endStage()
		p.stage, p.loggedAt = stage{label: label, began: time.Now(), from: done}, time.Time{}
	}
	if p.bars == nil {
		if time.Since(p.loggedAt) >= logInterval {
			fmt.Fprintln(p.out, label+p.stage.describe(done, total))
			p.loggedAt = time.Now()
		}
		return
	}
	if p.bar == nil {
		current := p.stage
		p.bar = p.bars.AddBar(0,
			mpb.PrependDecorators(decor.Name(label)),
			mpb.AppendDecorators(decor.Any(func(s decor.Statistics) string { return current.describe(s.Current, s.Total) })))
	}
	p.bar.SetTotal(total, false)
	p.bar.SetCurrent(done)
}

// close removes the bar. Call it before printing results.
func (p *progress) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endStage()
	if p.bars != nil {
		p.bars.Wait()
		p.bars = nil
	}
}

func (p *progress) endStage() {
	if p.bar != nil {
		p.bar.Abort(true)
		p.bar = nil
	}
}

func (s stage) describe(done, total int64) string {
	if total <= 0 || done <= 0 {
		return ""
	}
	done = min(done, total) // a total may be an estimate
	text := fmt.Sprintf("  %d%%", 100*done/total)
	if spent := time.Since(s.began); done > s.from && done < total && spent >= time.Second {
		left := time.Duration(float64(spent) * float64(total-done) / float64(done-s.from))
		text += ", ETA " + left.Round(time.Second).String()
	}
	return text
}
