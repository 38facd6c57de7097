-- what: Generated and invisible columns are in the log, so the snapshot has them too. An index on an expression adds none.
-- servers: mysql80 mysql84 mysql9
-- strategies: log trigger
-- setup
CREATE TABLE g (id INT PRIMARY KEY, a INT, twice INT AS (a * 2) VIRTUAL, label VARCHAR(9) AS (CONCAT('#', a)) STORED,
  secret INT INVISIBLE DEFAULT 7, KEY ((a + 1)));
SET sql_generate_invisible_primary_key = ON;
CREATE TABLE implied (v INT);
INSERT INTO g (id, a) VALUES (1, 1);
INSERT INTO implied VALUES (1), (1);
-- changes
INSERT INTO g (id, a, secret) VALUES (2, 2, 8);
UPDATE g SET a = 5 WHERE id = 1;
DELETE FROM implied LIMIT 1;
