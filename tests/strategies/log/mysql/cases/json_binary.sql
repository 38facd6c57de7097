-- what: Binary JSON keeps exact numbers, embedded decimals, dates and blobs, empty keys, and documents over 64 KB.
-- servers: mysql57 mysql80 mysql84 mysql9
-- setup
CREATE TABLE j (id INT PRIMARY KEY, doc JSON, n INT DEFAULT 0);
CREATE TABLE unset (id INT PRIMARY KEY, doc JSON NOT NULL);
-- changes
INSERT INTO j (id, doc) VALUES (1, NULL), (2, 'null'), (3, '""'), (4, '{}'), (5, '[]'), (6, 'false'),
  (7, '[32767, -32768, 32768, 65535, 2147483647, -2147483649, 9007199254740993, 18446744073709551615, -9223372036854775808]'),
  (8, '[2.0, 0.1, 1e300, -1.5e-9]'),
  (9, '{"": {"": []}, "bb": "q\\"\\\\\\n\\u0001", "a": "🌊é", "ccc": [[[{"x": null}]]]}');
INSERT INTO j (id, doc) VALUES (10, JSON_OBJECT('dec', CAST(-12.5 AS DECIMAL(12,4)), 'date', DATE '2020-02-29',
  'stamp', TIMESTAMP '2020-02-29 01:02:03.000400', 'span', CAST('-30:00:00.5' AS TIME(1)), 'bytes', x'00FF10'));
INSERT INTO j (id, doc) VALUES (11, JSON_OBJECT('pad', REPEAT('p', 70000), 'i32', 100000, 'neg', -100000, 'i16', -5, 't', TRUE,
  'inner', JSON_ARRAY(100000, REPEAT('s', 128), REPEAT('m', 16384))));
INSERT INTO j (id, doc) VALUES (12, CONCAT('[', REPEAT('70000,', 14000), '-70000]'));
INSERT INTO j (id, doc) VALUES (13, JSON_OBJECT('first', REPEAT('w', 200), 'mid', JSON_ARRAY(1, 'two', 3), 'z', 'end'));
UPDATE j SET doc = JSON_SET(doc, '$.first', 'short') WHERE id = 13;
UPDATE j SET doc = JSON_REMOVE(doc, '$.mid[1]') WHERE id = 13;
INSERT INTO j (id, doc) SELECT id + 100, doc FROM j;
UPDATE j SET n = 1 WHERE id IN (2, 7, 10, 11, 13);
DELETE FROM j WHERE id > 100;
INSERT IGNORE INTO unset (id) VALUES (1);
