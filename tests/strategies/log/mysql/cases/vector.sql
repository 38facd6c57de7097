-- what: A VECTOR column is decoded and does not shift the character sets of the columns after it.
-- servers: mysql9
-- setup
CREATE TABLE v (id INT PRIMARY KEY, small VECTOR(3), label VARCHAR(10) CHARSET latin1, big VECTOR(2048), tail VARCHAR(10) CHARSET utf8mb4);
INSERT INTO v VALUES (1, STRING_TO_VECTOR('[1, 2, 3]'), 'één', NULL, 'a');
-- changes
INSERT INTO v VALUES (2, STRING_TO_VECTOR('[-0.5, 0.1, 0]'), 'ß', STRING_TO_VECTOR(CONCAT('[', REPEAT('0.25,', 2047), '0]')), '🌊'),
  (3, STRING_TO_VECTOR('[7]'), NULL, NULL, NULL), (4, STRING_TO_VECTOR('[0, 0, 0]'), 'x', NULL, 'x');
UPDATE v SET small = STRING_TO_VECTOR('[3e38, -1e-30, 0]') WHERE id = 1;
UPDATE v SET label = 'ø' WHERE id = 2;
DELETE FROM v WHERE id = 4;
