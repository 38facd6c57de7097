-- what: MariaDB UUID, INET and COMPRESSED values are decoded, and its hidden hash and versioning columns neither shift values nor add rows.
-- servers: mariadb
-- strategies: log trigger
-- setup
CREATE TABLE m (id UUID PRIMARY KEY, v6 INET6, v4 INET4, raw BINARY(16), t TEXT COMPRESSED, vc VARCHAR(500) COMPRESSED, doc JSON, n INT) CHARSET = utf8mb4;
CREATE TABLE hashed (id INT PRIMARY KEY, body TEXT, n INT, UNIQUE (body));
CREATE TABLE versioned (id INT PRIMARY KEY, n INT) WITH SYSTEM VERSIONING;
INSERT INTO versioned VALUES (1, 1);
-- changes
INSERT INTO m VALUES
  ('01234567-89ab-1def-8123-456789ab0000', '2001:db8::', '192.0.2.0', 0x20010DB8, REPEAT('wave🌊', 500), REPEAT('é', 500), '{"b":1,  "a":2.50}', 1),
  ('fedcba98-7654-4321-9000-000000000000', '::ffff:192.0.2.1', '0.0.0.0', NULL, 'short', '', 'null', 2),
  ('00000000-0000-0000-0000-000000000000', '::', '255.255.255.255', 0x00, '', NULL, NULL, 3),
  ('ffffffff-ffff-4fff-bfff-ffffffffff00', '::1', NULL, NULL, REPEAT('gone', 500), 'gone', '[]', 4);
UPDATE m SET n = -n WHERE n <= 2;
DELETE FROM m WHERE n = 4;
INSERT INTO hashed VALUES (1, 'one', 1), (2, 'two', 2), (3, NULL, 3);
UPDATE hashed SET body = 'uno' WHERE id = 1;
DELETE FROM hashed WHERE id = 2;
INSERT INTO versioned VALUES (2, 2), (3, 3);
UPDATE versioned SET n = 10 WHERE id = 1;
DELETE FROM versioned WHERE id = 2;
