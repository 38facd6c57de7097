-- what: MariaDB's own spelling of every shape of address and UUID, and a table that names its period's columns.
-- servers: mariadb
-- strategies: log
-- setup
CREATE TABLE a (id INT PRIMARY KEY, v6 INET6, u UUID);
CREATE TABLE periods (id INT PRIMARY KEY, n INT, since TIMESTAMP(6) AS ROW START, until TIMESTAMP(6) AS ROW END,
  PERIOD FOR SYSTEM_TIME (since, until)) WITH SYSTEM VERSIONING;
-- changes
INSERT INTO a SELECT seq, UNHEX(CONCAT(IF(seq & 1, '0001', '0000'), IF(seq & 2, '0a00', '0000'), IF(seq & 4, '00b0', '0000'),
    IF(seq & 8, '1234', '0000'), IF(seq & 16, '0005', '0000'), IF(seq & 32, 'ffff', '0000'), IF(seq & 64, 'c000', '0000'),
    IF(seq & 128, '0201', '0000'))),
  CONCAT('0123abcd-89ab-', seq % 8, 'def-', HEX(8 + seq % 4), '123-456789abcd', LPAD(HEX(seq), 2, '0')) FROM seq_0_to_255;
INSERT INTO periods (id, n) VALUES (1, 1), (2, 2);
UPDATE periods SET n = 3 WHERE id = 1;
DELETE FROM periods WHERE id = 2;
DELETE HISTORY FROM periods;
