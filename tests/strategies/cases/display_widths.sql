-- what: Declared digits and padding are a matter of display, and a CHAR loses its trailing spaces in any character set.
-- servers: mysql57 mysql80 mysql84 mysql9 mariadb
-- strategies: log trigger
-- setup
CREATE TABLE w (id INT PRIMARY KEY, f FLOAT(7,2), d DOUBLE(10,3), z FLOAT ZEROFILL, big FLOAT, c16 CHAR(4) CHARSET utf16,
  c32 CHAR(100) CHARSET utf32, s SET('', 'a', '🙂', 'why?'), e ENUM('x', '語') CHARSET ucs2, raw ENUM('a', 'b') CHARSET binary);
-- changes
INSERT INTO w VALUES (1, 12345.67, 1.125, 1.5, 123456789, '🙂 ', 'a  ', 3, '語', 'b'), (2, -0.01, 0, 0, 1e15, '', ' ', 14, 'x', 'a'),
  (3, NULL, NULL, NULL, -16777217, ' a', '', 5, NULL, NULL);
