-- What a table can hold or be, beyond the shop. Load with multiStatements.
SET NAMES utf8mb4;
SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES';

CREATE TABLE `it's a ``table``; -- +goose Down` (
    `$ größe`  SMALLINT(3) UNSIGNED AUTO_INCREMENT COMMENT 'two\n-- +goose Down\r\nlines \\ ''',
    -- These are also the names of the migration's variables.
    size       INT,
    found      INT DEFAULT 7 INVISIBLE,
    complete   DATE,
    from1      ENUM('', '🙂', 'b') CHARACTER SET utf8mb4,
    flags      SET('x', 'y'),
    bits       BIT(9),
    exact      DOUBLE,
    place      POINT NOT NULL,
    seen       TIMESTAMP(6) NULL ON UPDATE CURRENT_TIMESTAMP(6),
    legacy     VARCHAR(5) CHARACTER SET sjis,
    plain      VARCHAR(5) CHARACTER SET utf8mb4,
    twice      BIGINT AS (size * 2) VIRTUAL,
    PRIMARY KEY (`$ größe`),
    KEY descending (size DESC) COMMENT 'an index''s comment',
    KEY on_virtual (twice),
    SPATIAL KEY (place),
    CHECK (size <> 13 AND found <> 13),
    CONSTRAINT `é; \` CHECK (plain <> 'a\\''b')
) ROW_FORMAT = COMPACT STATS_PERSISTENT = 1 STATS_SAMPLE_PAGES = 7 CHARSET latin1 COMMENT '\n-- +goose Up';
INSERT INTO `it's a ``table``; -- +goose Down` (`$ größe`, size, complete, from1, flags, bits, exact, place, seen, legacy)
VALUES (0, 1, '0000-00-00', '🙂', 'x,y', b'101', 0.1e0 + 0.2e0, POINT(1, 2), '2024-10-27 00:30:00.000001', 'ア '),
       (65534, NULL, '2023-02-31', 'no such value', '', NULL, NULL, POINT(0, 0), NULL, NULL);

-- No primary key: a descending unique key, of which batches can use only the first two columns.
CREATE TABLE labels (
    name  VARCHAR(8) NOT NULL,
    at    DATETIME(3) NOT NULL,
    kind  ENUM('z', 'a') NOT NULL,
    owner SMALLINT UNSIGNED DEFAULT 0,
    UNIQUE KEY (name DESC, at DESC, kind),
    CONSTRAINT `Labels' owner` FOREIGN KEY (owner) REFERENCES `it's a ``table``; -- +goose Down` (`$ größe`)
        ON DELETE RESTRICT ON UPDATE NO ACTION
) COLLATE utf8mb4_unicode_ci;
INSERT INTO labels (name, at, kind)
WITH RECURSIVE number (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM number WHERE n < 899)
SELECT CONCAT(ELT(1 + n % 3, 'a', 'Ö', 'B'), n % 7), '2024-01-01' + INTERVAL n * 1000 MICROSECOND, kind
FROM number, (SELECT 'a' AS kind UNION SELECT 'z') AS kinds;

-- A cycle in which no row can come first, a key that is unsigned but as wide already, and negative keys.
SET foreign_key_checks = 0;
CREATE TABLE stores (
    id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, manager TINYINT NOT NULL, code BINARY(2) UNIQUE,
    FOREIGN KEY (manager) REFERENCES staff (id) ON UPDATE CASCADE
);
CREATE TABLE staff (
    id TINYINT AUTO_INCREMENT PRIMARY KEY, store BIGINT UNSIGNED NOT NULL,
    FOREIGN KEY (store) REFERENCES stores (ID) ON UPDATE CASCADE
);
INSERT INTO stores VALUES (5000000000, -128, 0xFF00);
INSERT INTO staff VALUES (-128, 5000000000), (100, 5000000000), (120, 5000000000);
DELETE FROM staff WHERE id = 120;
SET foreign_key_checks = 1;
CREATE TABLE `empty` (id INT AUTO_INCREMENT PRIMARY KEY) AUTO_INCREMENT = 500;
CREATE TABLE notes (note VARBINARY(100));

CREATE TRIGGER `second; 'one'` AFTER UPDATE ON staff FOR EACH ROW body: BEGIN
    DECLARE g INT DEFAULT 2; -- it's a comment
/*!*/-- +goose StatementEnd
    INSERT INTO notes VALUES (CONCAT(g, ' it''s \\ \n 🙂 ${HOME};'));
    LEAVE body;
END body;
SET NAMES latin1, sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,PIPES_AS_CONCAT';
CREATE TRIGGER "first" AFTER UPDATE ON staff FOR EACH ROW PRECEDES "second; 'one'"
    INSERT INTO "notes" VALUES ('1 \' || CHARSET('x'));
