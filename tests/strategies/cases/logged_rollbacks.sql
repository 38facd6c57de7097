-- what: After a write that cannot be undone, MariaDB logs the rows that it rolls back. Those are never delivered.
-- servers: mariadb
-- strategies: log
-- setup
CREATE TABLE safe (id INT PRIMARY KEY) ENGINE InnoDB;
CREATE TABLE plain (id INT PRIMARY KEY) ENGINE MyISAM;
CREATE SEQUENCE numbers NOCACHE;
-- changes
BEGIN;
INSERT INTO safe VALUES (1);
SAVEPOINT Before_Two;
INSERT INTO safe VALUES (2);
INSERT INTO plain VALUES (2);
ROLLBACK TO before_TWO;
INSERT INTO safe VALUES (NEXT VALUE FOR numbers + 10);
COMMIT;
BEGIN;
INSERT INTO safe VALUES (4);
CREATE TEMPORARY TABLE scratch (n INT);
INSERT INTO plain VALUES (4);
ROLLBACK;
BEGIN;
INSERT INTO safe VALUES (5);
SAVEPOINT Étape;
INSERT INTO safe VALUES (6);
INSERT INTO plain VALUES (6);
ROLLBACK TO etape;
COMMIT;
