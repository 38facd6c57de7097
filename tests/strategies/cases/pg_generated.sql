-- what: Generated columns arrive, though older servers leave them out of the log, and no server logs a virtual one.
-- servers: postgres postgres18
-- strategies: log
-- setup
CREATE TABLE gen (shop text, n int, a int, twice int GENERATED ALWAYS AS (a * 2) STORED, body text, PRIMARY KEY (n, shop));
ALTER TABLE gen ALTER body SET STORAGE EXTERNAL;
SELECT 'ALTER TABLE gen ADD next int GENERATED ALWAYS AS (a + 1) VIRTUAL' WHERE current_setting('server_version_num')::int >= 180000 \gexec
INSERT INTO gen (shop, n, a, body) VALUES ('it''s', 1, 1, repeat('long', 3000));
CREATE TABLE whole (id int PRIMARY KEY, a int, twice int GENERATED ALWAYS AS (a * 2) STORED);
ALTER TABLE whole REPLICA IDENTITY FULL;
-- changes
INSERT INTO gen (shop, n, a) SELECT 'é\', n, n FROM generate_series(1, 200) n;
UPDATE gen SET a = 10, n = -1 WHERE shop = 'it''s';
UPDATE gen SET a = NULL WHERE n = 2;
DELETE FROM gen WHERE n = 3;
INSERT INTO whole VALUES (1, 1), (2, 2);
UPDATE whole SET a = 5, id = 3 WHERE id = 1;
DELETE FROM whole WHERE id = 2;
