-- what: Tables from before MySQL 5.6, and MariaDB 5.3's fractions, keep their formats through upgrades.
-- servers: mariadb
-- strategies: log trigger
-- setup
SET GLOBAL mysql56_temporal_format = OFF;
CREATE TABLE o (id INT AUTO_INCREMENT PRIMARY KEY, t0 TIME, t1 TIME(1), t3 TIME(3), t6 TIME(6), d0 DATETIME, d2 DATETIME(2),
  d5 DATETIME(5), d6 DATETIME(6), s0 TIMESTAMP NULL, s1 TIMESTAMP(1) NULL, s4 TIMESTAMP(4) NULL, s6 TIMESTAMP(6) NULL);
SET GLOBAL mysql56_temporal_format = ON;
CREATE TABLE given (t VARCHAR(20) PRIMARY KEY, d VARCHAR(30), s VARCHAR(30));
INSERT INTO given VALUES ('-838:59:58.5', '9999-12-31 23:59:59.999999', '2038-01-19 03:14:07.123456'),
  ('12:34:56.789012', '0000-00-00 00:00:00', '0000-00-00 00:00:00'), ('-00:00:00.5', '2024-02-29 01:02:03.04', '1999-12-31 00:00:00.5');
-- changes
INSERT INTO o SELECT NULL, t, t, t, t, d, d, d, d, s, s, s, s FROM given;
DELETE FROM o WHERE id = 2;
