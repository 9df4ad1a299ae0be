package testserver

import "context"

// PostgresReplica starts a streaming replica of a PostgreSQL server. The caller must call Remove.
func (s *Server) PostgresReplica(ctx context.Context, options Options) (*Server, error) {
	return start(ctx, s.Target, options, func(_ flavour, ctx context.Context, replica *Server) error {
		cmd := replica.Command(ctx, "pg_basebackup", "--pgdata", replica.DataDir(), "--dbname", s.URL,
			"--write-recovery-conf", "--checkpoint=fast", "--no-sync")
		if err := unprivileged(cmd, replica.dir); err != nil {
			return err
		}
		return run(cmd)
	})
}
