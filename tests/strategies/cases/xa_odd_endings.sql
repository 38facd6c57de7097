-- what: An XA transaction may change nothing, change what cannot be undone, end unprepared, or be compressed.
-- servers: mysql57 mysql80 mysql84 mysql9 mariadb
-- strategies: log
-- setup
CREATE TABLE safe (id INT PRIMARY KEY, v TEXT) ENGINE InnoDB;
CREATE TABLE plain (id INT PRIMARY KEY) ENGINE MyISAM;
-- changes
XA START 'reads';
SELECT COUNT(*) FROM safe;
XA END 'reads';
XA PREPARE 'reads';
XA COMMIT 'reads';
XA START 'unprepared';
INSERT INTO plain VALUES (1);
INSERT INTO safe VALUES (1, '');
XA END 'unprepared';
XA ROLLBACK 'unprepared';
XA START 'mixed';
INSERT INTO plain VALUES (2);
INSERT INTO safe VALUES (2, '');
XA END 'mixed';
XA PREPARE 'mixed';
XA ROLLBACK 'mixed';
XA START 'only plain';
INSERT INTO plain VALUES (3);
XA END 'only plain';
XA PREPARE 'only plain';
XA COMMIT 'only plain';
/*!80020 SET binlog_transaction_compression = ON */;
XA START 'compressed';
INSERT INTO safe VALUES (4, REPEAT('x', 5000));
XA END 'compressed';
XA PREPARE 'compressed';
XA ROLLBACK 'compressed';
XA START 'compressed';
INSERT INTO safe VALUES (5, REPEAT('x', 5000));
XA END 'compressed';
XA PREPARE 'compressed';
xa   commit /* as typed */ 'compressed';
XA START 'compressed';
INSERT INTO safe VALUES (6, REPEAT('x', 5000));
XA END 'compressed';
XA COMMIT 'compressed' ONE PHASE;
