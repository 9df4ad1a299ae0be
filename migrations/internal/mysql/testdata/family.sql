-- Every way to hold a key: a reference to itself, a cycle, a key that is a reference, a check that compares two, and
-- references with no foreign key, no index or no transactions. The tests name those in familyRefs.
CREATE TABLE people (
    id      INT AUTO_INCREMENT PRIMARY KEY,
    name    VARCHAR(20) NOT NULL UNIQUE,
    boss_id INT,
    pet_id  INT UNSIGNED,
    edits   INT NOT NULL DEFAULT 0,
    seen    TIMESTAMP NOT NULL DEFAULT '2020-02-02 00:00:00' ON UPDATE CURRENT_TIMESTAMP,
    FOREIGN KEY (boss_id) REFERENCES people (id) ON DELETE CASCADE
);
CREATE TABLE pets (
    id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, name VARCHAR(20) NOT NULL, owner_id INT NOT NULL,
    CONSTRAINT owned FOREIGN KEY (owner_id) REFERENCES people (id) ON DELETE CASCADE ON UPDATE CASCADE
);
ALTER TABLE people ADD FOREIGN KEY (pet_id) REFERENCES pets (id) ON DELETE SET NULL;
CREATE TABLE passports (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES people (id));
CREATE TABLE `friend's` (a INT NOT NULL, b INT NOT NULL, PRIMARY KEY (a, b), CHECK (a < b));
CREATE TABLE diary (who BIGINT NOT NULL) ENGINE = MyISAM;
CREATE TRIGGER doubles BEFORE UPDATE ON people FOR EACH ROW SET NEW.edits = NEW.edits * 2;
CREATE TRIGGER grows BEFORE UPDATE ON people FOR EACH ROW SET NEW.edits = NEW.edits + 1;
INSERT INTO people (name) VALUES ('old'), ('gone');
DELETE FROM people WHERE name = 'gone';
