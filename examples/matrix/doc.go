// Package matrix takes every supported driver and ORM through the same operations on every server, and checks
// after each that the IDs in memory are the ones stored. Each file's client is the recipe for its library.
package matrix
