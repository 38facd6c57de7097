-- what: MySQL 9.6 logs the child rows that a foreign key action changes, before their parent.
-- servers: mysql9
-- setup
CREATE TABLE parent (id INT PRIMARY KEY);
CREATE TABLE child (id INT PRIMARY KEY, parent_id INT, FOREIGN KEY (parent_id) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE leaf (id INT PRIMARY KEY, child_id INT, FOREIGN KEY (child_id) REFERENCES child (id) ON DELETE SET NULL);
-- changes
INSERT INTO parent VALUES (1), (2), (3);
INSERT INTO child VALUES (10, 1), (11, 1), (20, 2), (30, 3);
INSERT INTO leaf VALUES (100, 10), (200, 20);
DELETE FROM parent WHERE id = 1;
UPDATE parent SET id = 22 WHERE id = 2;
