version: "2"

run:
  allow-parallel-runners: true
  build-tags: [vitess]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - gocognit
    - gocritic
    - intrange
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - thelper
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard:
      # Imports point one way. A strict list names all that a package may import; tests are free.
      rules:
        idgen:
          list-mode: strict
          files: ["**/idgen/*.go", "**/shardsim/indexstat/*.go", "!$test"]
          allow: [$gostd, github.com/snowkey-go/snowkey/internal]
        sqltypes:
          list-mode: strict
          files: ["**/sqltypes/*.go", "**/idgen/sqllease/*.go", "!$test"]
          allow: [$gostd, github.com/snowkey-go/snowkey/internal, github.com/snowkey-go/snowkey/idgen$]
        under-idgen:
          files: ["**/idgen/**", "!$test"]
          deny:
            - { pkg: github.com/snowkey-go/snowkey/sqltypes, desc: idgen is the bottom layer }
            - { pkg: github.com/snowkey-go/snowkey/migrations, desc: idgen is the bottom layer }
            - { pkg: github.com/snowkey-go/snowkey/shardsim, desc: idgen is the bottom layer }
        under-sqltypes:
          files: ["**/sqltypes/**", "!$test"]
          deny:
            - { pkg: github.com/snowkey-go/snowkey/migrations, desc: sqltypes builds on idgen alone }
            - { pkg: github.com/snowkey-go/snowkey/shardsim, desc: sqltypes builds on idgen alone }
        under-migrations:
          files: ["**/migrations/**", "!$test"]
          deny:
            - { pkg: github.com/snowkey-go/snowkey/sqltypes, desc: migrations build on idgen and schema }
            - { pkg: github.com/snowkey-go/snowkey/shardsim, desc: migrations build on idgen and schema }
        under-shardsim:
          files: ["**/shardsim/**", "!$test"]
          deny:
            - { pkg: github.com/snowkey-go/snowkey/migrations, desc: shardsim builds on idgen and sqltypes }
        no-drivers:
          files: ["**/idgen/**", "**/sqltypes/**", "**/migrations/**", "**/shardsim/**", "!$test", "!**/enginetest/**"]
          deny:
            - { pkg: github.com/snowkey-go/snowkey/internal/dsn, desc: libraries register no drivers }
            - { pkg: github.com/jackc/pgx/v5/stdlib, desc: libraries register no drivers }
            - { pkg: github.com/go-sql-driver/mysql, desc: libraries register no drivers }
            - { pkg: modernc.org/sqlite, desc: libraries register no drivers }
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - { pattern: '^(fmt\.Print(|f|ln)|print|println)$', msg: libraries never print }
    gocognit:
      min-complexity: 25
    thelper:
      # A conformance suite's cases take a *testing.T, and must report their own lines.
      test: { begin: false }
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - { path: '_test\.go$', linters: [forbidigo, gocognit] }
      - { path: "^examples/", linters: [forbidigo] }

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/snowkey-go/snowkey]
