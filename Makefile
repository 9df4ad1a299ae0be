# `make test` needs only Go, a C compiler for the race detector, and some way to get database servers:
# see docs/development.md.

MODULES := . examples benchmarks
WITH_SERVERS := go run ./internal/cmd/withservers
BENCH ?= ./...
FUZZTIME ?= 10s

# The targets of internal/testserver, and the suites whose results depend on a server's version or settings.
MATRIX ?= postgres14 postgres15 postgres16 postgres17 postgres18 mysql80 mysql mysql96 mariadb \
	hostile_postgres hostile_mysql hostile_mariadb
MATRIX_PACKAGES ?= ./migrations/... ./idgen/sqllease ./cmd/snowkey ./internal/split
MATRIX_FLAGS ?=

.PHONY: test test-modules test-matrix test-sqlc test-vitess lint build cross bench fuzz

test:
	$(WITH_SERVERS) $(MAKE) --no-print-directory test-modules

# These suites test SQL or flags, and the race detector would only slow them. It sees their goroutines in RACE_SAMPLE.
SQL_SUITES := /migrations/(internal/(mysql|postgres|enginetest)|audit|schema|merge$$)|/shardsim|/internal/split|/cmd/snowkey$$
RACE_SAMPLE := -run 'WritersLoseNothing|OtherConnectionsHelp|EveryShapeOfReference|AnInterruptedMerge|RepeatedLoads' \
	./migrations/internal/enginetest ./migrations/internal/mysql ./migrations/merge ./shardsim

# The tests mostly wait on servers, so several at a time suit even two cores. The linter runs vet.
test-modules: TEST := go test -p 3 -parallel 4 -vet=off -count=1 -timeout 25m
test-modules:
	$(TEST) $$(go list ./... | grep -E '$(SQL_SUITES)')
	$(TEST) -race $$(go list ./... | grep -vE '$(SQL_SUITES)')
	$(TEST) -race $(RACE_SAMPLE)
	go -C examples test -vet=off -race -count=1 -timeout 25m ./...

# One target at a time. A failure does not stop the others, and is named at the end.
test-matrix:
	@failed=; for target in $(MATRIX); do \
		echo "== $$target"; \
		SNOWKEY_TEST_ONLY=$$target $(WITH_SERVERS) \
			go test -p 3 -parallel 4 -count=1 -timeout 25m $(MATRIX_FLAGS) $(MATRIX_PACKAGES) || failed="$$failed $$target"; \
	done; \
	test -z "$$failed" || { echo "FAILED on:$$failed"; exit 1; }

# sqlc takes minutes to build.
test-sqlc:
	go test -count=1 -timeout 25m -tags sqlc -run Sqlc ./cmd/snowkey

# So does Vitess, the first time. The tests start their own cluster, and nothing excuses them.
test-vitess:
	go test -v -count=1 -timeout 60m -tags vitess -run '^TestVitess' ./cmd/snowkey

lint:
	for module in $(MODULES); do (cd $$module && golangci-lint run ./...) || exit; done

build:
	for module in $(MODULES); do go -C $$module build ./... && go -C $$module mod tidy -diff || exit; done

# Nothing runs these builds, so they spare the compiler its slowest work.
cross: UNOPTIMIZED := -gcflags='all=-N -l -dwarf=false'
cross: PUBLIC = $(shell go list ./... | grep -v /internal/)
cross:
	GOOS=windows GOARCH=amd64 go build $(UNOPTIMIZED) $(PUBLIC)
	GOOS=darwin GOARCH=arm64 go build $(UNOPTIMIZED) $(PUBLIC)

# Each benchmark sizes its own work. They run one at a time, on servers that flush as they do in production.
bench:
	$(WITH_SERVERS) -durable go -C benchmarks test -p 1 -run '^$$' -bench . -benchtime 1x -timeout 0 $(BENCH)

fuzz:
	grep -r --include '*_test.go' -o '^func Fuzz[A-Za-z0-9]*' . | while IFS=': ' read -r file _ name; do \
		go -C $$(dirname $$file) test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) || exit; \
	done
