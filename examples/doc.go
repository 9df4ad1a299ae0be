// Package examples holds a sharded HTTP service, a short program for each driver and ORM, and in matrix the
// tests that take every one of those through the same operations. Its own tests run each program, and check
// the code that the documentation quotes.
package examples
