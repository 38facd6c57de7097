-- what: Rows of an XA transaction are logged at PREPARE but count only if XA COMMIT follows.
-- servers: mysql57 mysql80 mysql84 mysql9 mariadb
-- strategies: trigger
-- setup
CREATE TABLE x (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO x VALUES (1, 'untouched'), (2, 'stays'), (3, 'old'), (4, 'to delete');
-- changes
XA START 'undo';
INSERT INTO x VALUES (10, 'phantom');
UPDATE x SET v = 'phantom' WHERE id = 1;
DELETE FROM x WHERE id = 2;
XA END 'undo';
XA PREPARE 'undo';
XA ROLLBACK 'undo';
XA START 'keep', 'branch', 7;
INSERT INTO x VALUES (11, 'two phase');
UPDATE x SET v = 'new' WHERE id = 3;
DELETE FROM x WHERE id = 4;
XA END 'keep', 'branch', 7;
XA PREPARE 'keep', 'branch', 7;
XA COMMIT 'keep', 'branch', 7;
XA START 'undo';
INSERT INTO x VALUES (12, 'one phase');
XA END 'undo';
XA COMMIT 'undo' ONE PHASE;
INSERT INTO x VALUES (13, 'plain');
