-- what: Names stay names in queries and in JSON, and a unique index over NOT NULL columns is the key where no primary one is.
-- servers: mysql57 mysql80 mysql84 mysql9 mariadb
-- strategies: log trigger
-- setup
CREATE TABLE `a``b"c'd\\e.f; --` (`select` INT NOT NULL, `q"uo\\te` VARCHAR(5), `größe``` INT NOT NULL, maybe INT,
  UNIQUE KEY z_first (`größe```), UNIQUE KEY a_nullable (maybe), UNIQUE KEY b_second (`select`));
INSERT INTO `a``b"c'd\\e.f; --` VALUES (1, 'x', 1, NULL);
CREATE TABLE Mixed (id INT PRIMARY KEY, upper_only INT);
CREATE TABLE mixed (id INT PRIMARY KEY, lower_only TEXT);
-- changes
INSERT INTO `a``b"c'd\\e.f; --` VALUES (2, CONCAT('"', CHAR(92, 0, 31 USING utf8mb4)), 2, NULL);
INSERT INTO Mixed VALUES (1, 1);
INSERT INTO mixed VALUES (1, 'one');
