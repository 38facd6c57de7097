-- what: A decimal inside a JSON document keeps digits that a double cannot hold. MySQL rounds them when it parses the text again.
-- servers: mysql57 mysql80 mysql84 mysql9
-- strategies: log trigger
-- setup
CREATE TABLE j (id INT PRIMARY KEY, doc JSON);
-- changes
INSERT INTO j VALUES (1, JSON_ARRAY(CAST('123456789012345678901234567890.123456789' AS DECIMAL(39,9))));
