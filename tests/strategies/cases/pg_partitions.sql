-- what: Partitions arrive under their root's name, whatever their column order and replica identity, and a new one is no unlogged change.
-- servers: postgres postgres18
-- strategies: log
-- setup
CREATE TABLE ev (id int PRIMARY KEY, a text, b int) PARTITION BY RANGE (id);
ALTER TABLE ev REPLICA IDENTITY FULL;
CREATE TABLE ev_low (gone int, b int, a text, id int NOT NULL);
ALTER TABLE ev_low DROP gone;
ALTER TABLE ev ATTACH PARTITION ev_low FOR VALUES FROM (0) TO (10);
CREATE TABLE ev_high PARTITION OF ev FOR VALUES FROM (10) TO (30) PARTITION BY RANGE (id);
CREATE TABLE ev_teens PARTITION OF ev_high FOR VALUES FROM (10) TO (20);
ALTER TABLE ev_teens REPLICA IDENTITY FULL;
INSERT INTO ev VALUES (1, 'one', 1), (2, 'two', NULL), (11, NULL, 11);
CREATE TABLE bag (n int, v text) PARTITION BY LIST (n);
CREATE TABLE bag_all PARTITION OF bag DEFAULT;
ALTER TABLE bag_all REPLICA IDENTITY FULL;
INSERT INTO bag VALUES (1, NULL), (1, 'x'), (1, 'x');
-- changes
UPDATE ev SET b = 20 WHERE id IN (2, 11);
UPDATE ev SET id = 3 WHERE id = 2;
UPDATE ev SET id = 12 WHERE id = 1;
CREATE TABLE ev_twenties PARTITION OF ev_high FOR VALUES FROM (20) TO (30);
INSERT INTO ev_twenties VALUES (21, 'straight in', 0);
CREATE TABLE ev_next (LIKE ev);
ALTER TABLE ev ATTACH PARTITION ev_next FOR VALUES FROM (30) TO (40);
DELETE FROM ev WHERE id = 11;
UPDATE bag SET v = 'was null' WHERE v IS NULL;
DELETE FROM bag WHERE ctid = (SELECT min(ctid) FROM bag WHERE v = 'x');
