-- what: MariaDB compresses row events and statements one by one.
-- servers: mariadb
-- strategies: log
-- setup
CREATE TABLE c (id INT PRIMARY KEY, v TEXT);
-- changes
SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10;
INSERT INTO c VALUES (1, REPEAT('ebb ', 900)), (2, REPEAT('flow ', 900));
CREATE TABLE later (id INT PRIMARY KEY, v TEXT);
INSERT INTO later SELECT * FROM c;
UPDATE c SET v = REVERSE(v) WHERE id = 1;
DELETE FROM c WHERE id = 2;
SET GLOBAL log_bin_compress = OFF;
