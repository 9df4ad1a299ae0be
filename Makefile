# `make test` needs only Go, a C compiler for the race detector, and some way to get database servers:
# see docs/development.md.

MODULES := . examples benchmarks
WITH_SERVERS := go run ./internal/cmd/withservers
BENCH ?= ./...
FUZZTIME ?= 10s

.PHONY: test test-modules lint build bench fuzz

test:
	$(WITH_SERVERS) $(MAKE) --no-print-directory test-modules

# The tests mostly wait on servers, so three packages at a time suit even two cores.
test-modules:
	go test -p 3 -race -count=1 -timeout 25m ./...
	go -C examples test -race -count=1 -timeout 25m ./...

lint:
	for module in $(MODULES); do (cd $$module && golangci-lint run ./...) || exit; done

build:
	for module in $(MODULES); do go -C $$module build ./... && go -C $$module mod tidy -diff || exit; done

# Each benchmark sizes its own work. They run one at a time, on servers that flush as they do in production.
bench:
	$(WITH_SERVERS) -durable go -C benchmarks test -p 1 -run '^$$' -bench . -benchtime 1x -timeout 0 $(BENCH)

fuzz:
	grep -r --include '*_test.go' -o '^func Fuzz[A-Za-z0-9]*' . | while IFS=': ' read -r file _ name; do \
		go -C $$(dirname $$file) test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) || exit; \
	done
