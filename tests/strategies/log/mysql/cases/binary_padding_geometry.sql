-- what: BINARY gets back the trailing zero bytes that the log strips, other strings are left alone, and geometry keeps its SRID.
-- servers: mysql57 mysql80 mysql84 mysql9 mariadb
-- setup
CREATE TABLE b (k BINARY(8) PRIMARY KEY, vb VARBINARY(300), c CHAR(6), wide CHAR(200), vc VARCHAR(64), tb TINYBLOB, mb MEDIUMBLOB, n INT) CHARSET = utf8mb4;
INSERT INTO b (k, n) VALUES (0xAA00000000000000, 0);
CREATE TABLE g (id INT PRIMARY KEY, p POINT, shape GEOMETRY, note VARCHAR(8) CHARSET latin1);
-- changes
INSERT INTO b VALUES
  (0x0000000000000000, '', '', '', '', '', '', 1),
  (0x1100220000000000, 0x330000, 'ab  ', REPEAT('語', 200), 'ab  ', 0x00, 0xFFFEC080, 2),
  (0x4142202020202020, REPEAT(0xFF, 256), ' a', 'x', REPEAT('🙂', 64), REPEAT(0x80, 255), REPEAT(0x00, 66000), 3),
  (0xFF00000000000000, 0x20, CONCAT('a', CHAR(0 USING utf8mb4)), NULL, CONCAT('q"\\', CHAR(10, 9, 1 USING utf8mb4)), NULL, NULL, 4),
  (0xFE00000000000000, 0x00, 'gone', 'gone', 'gone', 0x00, 0x00, 5);
UPDATE b SET n = n + 10 WHERE n <= 2;
DELETE FROM b WHERE n = 5;
INSERT INTO g VALUES
  (1, ST_GeomFromText('POINT(0 0)'), ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 2),LINESTRING(0 0,3 4))'), 'é'),
  (2, ST_GeomFromText('POINT(12.5 -70.25)', 4326), ST_GeomFromText('POLYGON((0 0,9 0,9 9,0 0))', 3857), 'ü'),
  (3, ST_GeomFromText('POINT(1 2)', 4326), NULL, NULL);
UPDATE g SET note = 'ñ' WHERE id = 2;
DELETE FROM g WHERE id = 3;
