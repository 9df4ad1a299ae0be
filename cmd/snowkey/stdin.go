package main

import (
	"context"
	"io"
)

type readerFunc func(p []byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// interruptible returns a reader that gives up when ctx ends. The command catches Ctrl-C, so a plain read
// of a terminal would go on waiting.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	var pipe *io.PipeReader
	return readerFunc(func(p []byte) (int, error) {
		if pipe == nil {
			var writer *io.PipeWriter
			pipe, writer = io.Pipe()
			stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
			go func() {
				defer stop()
				_, err := io.Copy(writer, r)
				writer.CloseWithError(err)
			}()
		}
		return pipe.Read(p)
	})
}
