-- what: Special numbers, infinite and BC dates, shaped arrays and user types survive whatever display settings the writer used.
-- servers: postgres
-- strategies: trigger
-- setup
CREATE TYPE mood AS ENUM ('calm', 'a,b');
CREATE TYPE pair AS (n int, s text);
CREATE DOMAIN cents AS numeric(12,2);
CREATE TABLE v (id int PRIMARY KEY, num numeric, f float8, d date, ts timestamptz, t time, iv interval, grid int[], words text[],
  j json, jb jsonb, raw bytea, m mood, p pair, c cents, r int4range, bits varbit, n int DEFAULT 0);
ALTER TABLE v REPLICA IDENTITY FULL;
-- changes
SET DateStyle = 'German';
SET TimeZone = 'Asia/Kathmandu';
INSERT INTO v VALUES
  (1, 'NaN', 'NaN', 'infinity', '-infinity', '24:00:00', '1 mon -2 days 00:00:00.000003', '{{1,2},{3,NULL}}', ARRAY['NULL', NULL, '', 'a"b', '{x}'],
   '{"k": 1,  "k": 2}', 'null', '\x00ff00', 'a,b', ROW(NULL, 'x, "y"'), 1.5, 'empty', B'00101'),
  (2, 1e60 + 0.000000000000000000001, '-0', '0100-03-01 BC', '20000-01-01 00:00:00+00', '00:00:00.000001', '-100 years', '[-1:0]={7,8}', '{}',
   '"🌊"', '{"big": 12345678901234567890.10}', '', 'calm', ROW(NULL, NULL), -0.01, '(,5]', B''),
  (3, '-Infinity', 0.30000000000000004, '1582-10-10', '1900-01-01 00:00:00', NULL, '36 hours', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
ALTER TYPE mood ADD VALUE 'new' BEFORE 'calm';
INSERT INTO v (id, num, m) VALUES (4, 1.2300, 'new');
INSERT INTO v SELECT id + 100, num, f, d, ts, t, iv, grid, words, j, jb, raw, m, p, c, r, bits FROM v;
UPDATE v SET n = 1 WHERE id <= 3;
DELETE FROM v WHERE id > 100;
