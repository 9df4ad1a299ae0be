-- The shop's migration as a DBA would write it by hand, with the application stopped.

DROP MATERIALIZED VIEW open_orders;
DROP VIEW big_spenders, customer_totals;
DROP POLICY own_orders ON orders;

ALTER TABLE countries ALTER id TYPE bigint;
ALTER TABLE customers ALTER id TYPE bigint, ALTER country_id TYPE bigint, ALTER referred_by TYPE bigint,
    ALTER last_order_id TYPE bigint;
ALTER TABLE "Customer Profiles" ALTER "CustomerID" TYPE bigint;
ALTER TABLE orders ALTER id TYPE bigint, ALTER customer_id TYPE bigint;
ALTER TABLE order_lines ALTER order_id TYPE bigint;
ALTER TABLE billing.invoices ALTER order_id TYPE bigint, ALTER customer_id TYPE bigint;
ALTER TABLE order_events ALTER order_id TYPE bigint;
ALTER TABLE customer_audit ALTER id TYPE bigint, ALTER customer_id TYPE bigint;
ALTER TABLE a_table_whose_name_is_exactly_as_long_as_postgres_allows_it_to_
    ALTER a_column_whose_name_is_exactly_as_long_as_postgres_allows_it_to TYPE bigint;

CREATE POLICY own_orders ON orders USING (customer_id::text = current_setting('shop.customer', true));
CREATE VIEW customer_totals AS
SELECT c.id, c.email, sum(o.total) AS spent FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY c.id;
CREATE VIEW big_spenders WITH (security_barrier) AS SELECT id, spent FROM customer_totals WHERE spent > 1000;
COMMENT ON VIEW big_spenders IS 'Read by the newsletter job';
GRANT SELECT ON big_spenders TO PUBLIC;
CREATE MATERIALIZED VIEW open_orders AS SELECT id, customer_id FROM orders WHERE status = 'open';
CREATE UNIQUE INDEX open_orders_id ON open_orders (id);

ALTER TABLE orders ALTER id DROP IDENTITY;
CREATE SEQUENCE orders_id_seq OWNED BY orders.id;
DO $$
DECLARE
    key record;
BEGIN
    FOR key IN
        SELECT d.objid::regclass AS sequence, d.refobjid::regclass AS owner, a.attname
        FROM pg_sequence s JOIN pg_depend d ON d.objid = s.seqrelid AND d.deptype = 'a'
        JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
    LOOP
        EXECUTE format('ALTER SEQUENCE %s AS bigint', key.sequence);
        EXECUTE format('ALTER TABLE %s ALTER %I SET DEFAULT snowkey.next_id()', key.owner, key.attname);
    END LOOP;
END
$$;
