-- what: ENUM and SET come out as labels, with awkward labels, the invalid member 0 and the 64th SET bit.
-- servers: mysql57 mysql80 mysql84 mysql9 mariadb
-- setup
CREATE TABLE e (id INT PRIMARY KEY, odd ENUM('it''s', 'a,b', 'x)y', 'back\\slash', 'größe', 'NULL', 'pad  '),
  nums ENUM('2', '0', '1'), blank ENUM('', 'z'), l1 ENUM('é', 'ø') CHARSET latin1, few SET('r', 'w', 'x y'),
  many SET('a0','a1','a2','a3','a4','a5','a6','a7','b0','b1','b2','b3','b4','b5','b6','b7',
    'c0','c1','c2','c3','c4','c5','c6','c7','d0','d1','d2','d3','d4','d5','d6','d7',
    'e0','e1','e2','e3','e4','e5','e6','e7','f0','f1','f2','f3','f4','f5','f6','f7',
    'g0','g1','g2','g3','g4','g5','g6','g7','h0','h1','h2','h3','h4','h5','h6','h7'), n INT) CHARSET = utf8mb4;
CREATE TABLE emoji (id INT PRIMARY KEY, v ENUM('plain', '🙂')) CHARSET = utf8mb4;
-- changes
SET SESSION sql_mode = '';
INSERT INTO e VALUES (1, 'it''s', '2', '', 'é', '', 'h7', 1), (2, 'a,b', '0', 'z', 'ø', 'x y,r', 'a0,d7,e0,h7', 2),
  (3, 'x)y', '1', NULL, NULL, 'w', '', 3), (4, 'back\\slash', NULL, 'z', 'é', NULL, 18446744073709551615, 4),
  (5, 'größe', '0', '', 'ø', 'r,w,x y', NULL, 5), (6, 'NULL', '1', 'z', 'é', 'r', 'b0', 6),
  (7, 'pad', '2', 'z', 'é', 'r', 'b0', 7), (8, 'not a member', 'nor this', 'z', 'é', 'r,unknown', 'h7', 8);
INSERT INTO e SELECT id + 100, odd, nums, blank, l1, few, many, n FROM e;
UPDATE e SET n = -n WHERE id IN (1, 2, 4, 8);
DELETE FROM e WHERE id > 100;
INSERT INTO emoji VALUES (1, '🙂'), (2, 'plain');
