-- what: Only what commits arrives, through savepoints, two-phase commit and COPY, under awkward names.
-- servers: postgres
-- strategies: log
-- setup
CREATE TABLE "it's ""odd"" {0}\" ("a b" int PRIMARY KEY, "é{}" text);
CREATE TABLE long_key (k text PRIMARY KEY, n int);
ALTER TABLE long_key ALTER k SET STORAGE EXTERNAL;
-- changes
BEGIN;
INSERT INTO "it's ""odd"" {0}\" VALUES (1, 'kept');
SAVEPOINT s;
INSERT INTO "it's ""odd"" {0}\" VALUES (2, 'undone');
ROLLBACK TO s;
PREPARE TRANSACTION 'kept';
BEGIN;
INSERT INTO "it's ""odd"" {0}\" VALUES (3, 'undone');
PREPARE TRANSACTION 'undone';
INSERT INTO long_key VALUES (repeat('k', 2500), 0);
UPDATE long_key SET n = 1;
COMMIT PREPARED 'kept';
ROLLBACK PREPARED 'undone';
SET synchronous_commit = off;
COPY long_key FROM STDIN;
a	1
b	\N
\.
