-- The schema for which the files in format1 were planned. It reads the same on every version of PostgreSQL,
-- and under any administrator's name.
CREATE SEQUENCE users_id AS integer;
CREATE TABLE users (id integer UNIQUE DEFAULT nextval('users_id'), invited_by integer REFERENCES users (id));
INSERT INTO users SELECT FROM generate_series(1, 2000);
ALTER SEQUENCE users_id OWNER TO pg_database_owner;
ALTER TABLE users OWNER TO pg_database_owner;
