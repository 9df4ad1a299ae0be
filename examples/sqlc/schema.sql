CREATE TABLE IF NOT EXISTS notes (
    id        bigint PRIMARY KEY,
    parent_id bigint,
    slug      varchar(100) NOT NULL UNIQUE,
    body      text NOT NULL,
    FOREIGN KEY (parent_id) REFERENCES notes (id)
);
