-- what: An UPDATE leaves out large values it did not change, even when it changes the key, and they must not turn into NULL.
-- servers: postgres
-- strategies: trigger
-- setup
CREATE TABLE doc (id int PRIMARY KEY, n int, body text, raw bytea);
ALTER TABLE doc ALTER body SET STORAGE EXTERNAL, ALTER raw SET STORAGE EXTERNAL;
CREATE TABLE doc_full (LIKE doc INCLUDING ALL);
ALTER TABLE doc_full REPLICA IDENTITY FULL;
INSERT INTO doc SELECT g, 0, repeat('text' || g, 3000), decode(repeat('00ff', 6000), 'hex') FROM generate_series(1, 4) g;
INSERT INTO doc_full SELECT * FROM doc;
-- changes
UPDATE doc SET n = 1 WHERE id = 1;
UPDATE doc SET body = NULL WHERE id = 2;
UPDATE doc SET id = 30 WHERE id = 3;
DELETE FROM doc WHERE id = 4;
BEGIN;
INSERT INTO doc VALUES (5, 0, repeat('fresh', 3000), NULL);
UPDATE doc SET n = 5 WHERE id = 5;
COMMIT;
UPDATE doc_full SET n = 1 WHERE id = 1;
UPDATE doc_full SET id = 30 WHERE id = 3;
DELETE FROM doc_full WHERE id = 4;
