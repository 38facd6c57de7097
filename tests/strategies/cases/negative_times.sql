-- what: A negative TIME is one signed number, at every width of its fraction.
-- servers: mysql57 mysql80 mysql84 mysql9 mariadb
-- strategies: log trigger
-- setup
CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, t0 TIME, t1 TIME(1), t2 TIME(2), t3 TIME(3), t4 TIME(4), t5 TIME(5), t6 TIME(6));
CREATE TABLE given (v VARCHAR(20) PRIMARY KEY);
INSERT INTO given VALUES ('-838:59:58.5'), ('838:59:58.999999'), ('-00:00:00.000001'), ('-00:00:00.1'), ('-00:00:01'),
  ('-00:59:59.999'), ('00:00:00'), ('-100:00:00.25'), ('09:08:07.654321'), ('-838:59:59');
-- changes
INSERT INTO t SELECT NULL, v, v, v, v, v, v, v FROM given;
UPDATE t SET t0 = t6 WHERE id > 5;
