-- The tables that the writers of ledger_test.go work on. A row belongs to writer id % 4, and refers only to rows
-- of the same writer. Keys are spread out, so that they can be moved to either side of the copy's cursor.

-- Not migrated, and not copied.
CREATE TABLE regions (code CHAR(2) PRIMARY KEY);
INSERT INTO regions VALUES ('eu');

CREATE TABLE accounts (
    id         INT AUTO_INCREMENT PRIMARY KEY,
    region     CHAR(2) NOT NULL DEFAULT 'eu',
    sponsor_id INT,
    last_order INT UNSIGNED,
    handle     INT UNIQUE,
    balance    INT NOT NULL DEFAULT 0,
    FOREIGN KEY (region) REFERENCES regions (code),
    FOREIGN KEY (sponsor_id) REFERENCES accounts (id) ON DELETE CASCADE
);
CREATE TABLE orders (
    id         INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
    account_id INT NOT NULL,
    total      INT NOT NULL DEFAULT 0,
    FOREIGN KEY (account_id) REFERENCES accounts (id) ON DELETE CASCADE ON UPDATE CASCADE
);
ALTER TABLE accounts ADD FOREIGN KEY (last_order) REFERENCES orders (id) ON DELETE SET NULL ON UPDATE CASCADE;
CREATE TABLE items (
    order_id INT UNSIGNED NOT NULL,
    line     INT NOT NULL,
    quantity INT NOT NULL,
    PRIMARY KEY (order_id, line),
    CONSTRAINT some_quantity CHECK (quantity > 0),
    FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE audit (id INT AUTO_INCREMENT PRIMARY KEY, entry VARCHAR(100) NOT NULL, KEY by_entry (entry));

CREATE TABLE numbers (n INT PRIMARY KEY);
INSERT INTO numbers
WITH RECURSIVE digit (d) AS (SELECT 0 UNION ALL SELECT d + 1 FROM digit WHERE d < 19)
SELECT a.d + 20 * b.d + 400 * c.d FROM digit a, digit b, digit c WHERE c.d < 10;
INSERT INTO accounts (id, handle) SELECT n, n FROM numbers WHERE n > 0 AND n DIV 4 % 4 < 3;
INSERT INTO orders (id, account_id) SELECT id, id FROM accounts;
UPDATE accounts SET last_order = id, sponsor_id = IF(id DIV 16 % 3 = 0 AND id < 3000, id + 976, NULL);
INSERT INTO items SELECT id, n, 1 FROM orders, numbers WHERE n < 2;
DROP TABLE numbers;
INSERT INTO audit (entry) VALUES ('a key that only one sql_mode can copy');
UPDATE audit SET id = 0;
ALTER TABLE accounts AUTO_INCREMENT = 10000;
ALTER TABLE orders AUTO_INCREMENT = 10000;

-- None of these gives the same result if it fires twice, not at all, or out of order.
CREATE TRIGGER balance_doubles BEFORE UPDATE ON accounts FOR EACH ROW SET NEW.balance = NEW.balance * 2 % 1009;
CREATE TRIGGER balance_grows BEFORE UPDATE ON accounts FOR EACH ROW SET NEW.balance = NEW.balance + 1;
CREATE TRIGGER order_opens AFTER INSERT ON orders FOR EACH ROW INSERT INTO items VALUES (NEW.id, 99, 1);
CREATE TRIGGER item_audit AFTER INSERT ON items FOR EACH ROW
    INSERT INTO audit (entry) VALUES (CONCAT(NEW.order_id, '/', NEW.line));
