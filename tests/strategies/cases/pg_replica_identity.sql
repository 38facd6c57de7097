-- what: The old row is absent, key only, index only or complete depending on replica identity, including a table with no key.
-- servers: postgres
-- strategies: trigger
-- setup
CREATE TABLE by_key (id int PRIMARY KEY, v text);
CREATE TABLE by_index (id int PRIMARY KEY, code text NOT NULL, v text);
CREATE UNIQUE INDEX by_index_code ON by_index (code);
ALTER TABLE by_index REPLICA IDENTITY USING INDEX by_index_code;
CREATE TABLE bag (n int, v text);
ALTER TABLE bag REPLICA IDENTITY FULL;
CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, v text);
ALTER TABLE deferred REPLICA IDENTITY FULL;
-- changes
INSERT INTO by_key VALUES (1, 'a'), (2, 'b'), (3, 'c');
UPDATE by_key SET v = NULL WHERE id = 1;
UPDATE by_key SET id = 20 WHERE id = 2;
DELETE FROM by_key WHERE id = 3;
INSERT INTO by_index VALUES (1, 'p', 'a'), (2, 'q', 'b'), (3, 'r', 'c');
UPDATE by_index SET id = 10 WHERE id = 1;
UPDATE by_index SET code = 'qq' WHERE id = 2;
DELETE FROM by_index WHERE id = 3;
INSERT INTO bag VALUES (1, 'same'), (1, 'same'), (1, 'same'), (NULL, NULL), (NULL, NULL);
UPDATE bag SET v = 'changed' WHERE ctid = (SELECT min(ctid) FROM bag WHERE n = 1);
DELETE FROM bag WHERE ctid = (SELECT min(ctid) FROM bag WHERE n IS NULL);
INSERT INTO deferred VALUES (1, 'was one'), (2, 'was two');
UPDATE deferred SET id = 3 - id;
