-- what: Tables born from LIKE, from AS SELECT and from a temporary table are captured, and a no-op CREATE changes nothing.
-- servers: mysql80 mysql84 mysql9 mariadb
-- setup
CREATE TABLE base (id INT PRIMARY KEY, u INT UNSIGNED, e ENUM('x', 'y'), s VARCHAR(10) CHARSET latin1);
INSERT INTO base VALUES (1, 4000000000, 'y', 'é'), (2, 2, 'x', 'b'), (3, 3, NULL, NULL);
-- changes
CREATE TABLE twin LIKE base;
INSERT INTO twin SELECT * FROM base;
CREATE TABLE picked (PRIMARY KEY (id)) AS SELECT id, s, u, e, u / 8 AS ratio FROM base;
UPDATE picked SET s = 'ü' WHERE id = 2;
DELETE FROM picked WHERE id = 3;
CREATE TABLE IF NOT EXISTS base (other VARCHAR(3) PRIMARY KEY);
CREATE TEMPORARY TABLE scratch (id INT PRIMARY KEY, t SMALLINT UNSIGNED);
CREATE TABLE from_temp LIKE scratch;
INSERT INTO from_temp VALUES (1, 65000);
CREATE TEMPORARY TABLE twin (id INT PRIMARY KEY);
DROP TABLE twin;
UPDATE twin SET e = 'y' WHERE id = 2;
INSERT INTO base VALUES (4, 4000000004, 'x', 'ø');
