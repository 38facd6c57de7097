-- what: Changing a key removes the old key, and in a table with no key one event touches exactly one of several equal rows.
-- servers: mysql57 mysql80 mysql84 mysql9 mariadb
-- strategies: log trigger
-- setup
CREATE TABLE k (a INT, b VARCHAR(10), alt INT UNIQUE, v INT, PRIMARY KEY (b, a)) CHARSET = utf8mb4;
CREATE TABLE bag (v INT, w VARCHAR(10));
INSERT INTO k VALUES (1, 'x', 1, 1), (2, 'x', 2, 2), (3, 'x', 3, 3), (1, 'case', 4, 4), (1, 'y', 5, 5);
INSERT INTO bag VALUES (1, 'same'), (1, 'same');
-- changes
UPDATE k SET a = a + 1 WHERE b = 'x' ORDER BY a DESC;
UPDATE k SET b = 'CASE' WHERE b = 'case';
REPLACE INTO k VALUES (2, 'x', 5, 50);
INSERT INTO k VALUES (9, 'z', 2, 0) ON DUPLICATE KEY UPDATE a = 8, v = 80;
INSERT INTO bag VALUES (1, 'same'), (1, 'same'), (NULL, NULL), (NULL, NULL), (2, 'other');
UPDATE bag SET w = 'changed' WHERE v = 1 LIMIT 1;
DELETE FROM bag WHERE w = 'same' LIMIT 1;
DELETE FROM bag WHERE v IS NULL LIMIT 1;
