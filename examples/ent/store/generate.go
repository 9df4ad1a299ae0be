package store

//go:generate go tool ent generate --feature sql/upsert --target . ../schema
