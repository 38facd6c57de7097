-- what: A table with a colon in its name, a composite text key and a gbk column.
-- servers: mysql57 mysql80 mysql84 mysql9 mariadb
-- strategies: log trigger
-- setup
CREATE TABLE `order:lines` (shop VARCHAR(10), n BIGINT UNSIGNED, price DECIMAL(20,4), weight FLOAT, due DATETIME(3), raw BINARY(4),
  state ENUM('new', 'sent'), note TEXT CHARSET gbk, updated_at TIMESTAMP(6) DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6),
  PRIMARY KEY (shop, n), KEY (updated_at)) CHARSET = utf8mb4;
INSERT INTO `order:lines` (shop, n, price, weight) VALUES ('a', 1, 199, 1234567), ('B', 1, 0, 0), ('é', 2, NULL, NULL);
-- changes
INSERT INTO `order:lines` (shop, n, price, weight, due, raw, state, note)
  VALUES ('it''s', 18446744073709551615, -0.0001, 1.2345678, '2026-03-29 02:30:00.120', 0x0100, 'sent', '水车');
UPDATE `order:lines` SET state = 'new' WHERE shop = 'a';
UPDATE `order:lines` SET n = 3 WHERE shop = 'é';
DELETE FROM `order:lines` WHERE shop = 'B';
