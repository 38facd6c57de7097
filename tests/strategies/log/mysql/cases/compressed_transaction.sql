-- what: One session turns on zstd transaction compression, and the rows inside the payload events are still captured.
-- servers: mysql80 mysql84 mysql9
-- setup
CREATE TABLE a (id INT PRIMARY KEY, v MEDIUMTEXT);
CREATE TABLE b (id INT PRIMARY KEY, n INT);
-- changes
INSERT INTO a VALUES (1, 'plain before');
SET SESSION binlog_transaction_compression = ON;
BEGIN;
INSERT INTO a VALUES (2, REPEAT('flow ', 60000)), (3, REPEAT('ebb ', 500)), (4, REPEAT('gone ', 500));
INSERT INTO b VALUES (1, 1), (2, 2);
UPDATE a SET v = CONCAT(v, '!') WHERE id = 3;
DELETE FROM a WHERE id = 4;
COMMIT;
SET SESSION binlog_transaction_compression = OFF;
UPDATE b SET n = 20 WHERE id = 2;
SET SESSION binlog_transaction_compression = ON, binlog_rows_query_log_events = ON;
UPDATE a SET v = REPEAT('last ', 500) WHERE id = 1;
