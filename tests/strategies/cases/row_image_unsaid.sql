-- what: With a partial row image, MariaDB logs neither the columns that a REPLACE resets nor virtual ones that change.
-- servers: mysql57 mysql80 mysql84 mysql9 mariadb
-- strategies: log
-- setup
CREATE TABLE replaced (id INT PRIMARY KEY, a INT, b INT DEFAULT 7, body TEXT);
INSERT INTO replaced VALUES (1, 1, 1, 'one'), (2, 2, 2, 'two'), (3, 3, 3, 'three');
CREATE TABLE derived (id INT PRIMARY KEY, a INT, kept INT AS (a + 1) STORED, computed INT AS (a + 2) VIRTUAL,
  words TEXT AS (CONCAT('a is ', a)) VIRTUAL);
INSERT INTO derived (id, a) VALUES (1, 1), (2, 2), (3, 3);
-- changes
SET binlog_row_image = MINIMAL;
REPLACE INTO replaced (id) VALUES (1), (3);
UPDATE derived SET a = 10 WHERE id IN (1, 3);
SET binlog_row_image = NOBLOB;
REPLACE INTO replaced (id) VALUES (2);
UPDATE derived SET a = 20 WHERE id = 2;
SET binlog_row_image = FULL;
DELETE FROM replaced WHERE id = 3;
UPDATE derived SET a = 30 WHERE id = 3;
