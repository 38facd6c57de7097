-- what: A tag in a GTID changes its event, the server's set and the request to resume.
-- servers: mysql84 mysql9
-- strategies: log
-- setup
CREATE TABLE t (id INT PRIMARY KEY);
SET gtid_next = 'AUTOMATIC:before_start';
INSERT INTO t VALUES (1);
-- changes
SET gtid_next = 'AUTOMATIC:batch';
INSERT INTO t VALUES (2);
SET gtid_next = 'ffeeddcc-bbaa-9988-7766-554433221100:moved:5000000000';
INSERT INTO t VALUES (3);
SET gtid_next = 'AUTOMATIC';
FLUSH BINARY LOGS;
INSERT INTO t VALUES (4);
