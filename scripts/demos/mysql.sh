# shellcheck shell=bash
# The log strategy, on a throwaway MariaDB. scripts/demo runs it.

# shellcheck source=scripts/demos/steps.sh
source "$(dirname "${BASH_SOURCE[0]}")/steps.sh"

client() { mariadb --no-defaults --socket="$PWD/socket" --user=root --default-character-set=utf8mb4 "$@"; }
sql() { client shop; }

step "Starting a throwaway MariaDB, which listens only on a socket in $PWD"
server=(--no-defaults --datadir="$PWD/data" --user="$(id -un)")
mariadb-install-db "${server[@]}" --auth-root-authentication-method=normal --skip-test-db >install.log 2>&1
/usr/sbin/mariadbd "${server[@]}" --socket="$PWD/socket" --skip-networking \
  --server-id=1 --log-bin=binlog --binlog-format=ROW --sync-binlog=1 >server.log 2>&1 &
wait_for MariaDB client --execute 'SELECT 1'
client <<'SQL'
CREATE DATABASE shop CHARSET utf8mb4;
CREATE USER cdc@localhost IDENTIFIED BY 'demo';
GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO cdc@localhost;
SQL
write "CREATE TABLE orders (id INT PRIMARY KEY, status VARCHAR(10), amount DECIMAL(8,2), card CHAR(16));" \
  "INSERT INTO orders VALUES (1, 'paid', 199, '4000000000000002');"

step "tailrace.toml"
tee tailrace.toml <<'TOML'
[[pipeline]]
name = "shop"
source = "mysql://cdc:demo@localhost/shop?socket=socket"
tables = ["orders"]

[pipeline.table.orders]
exclude_columns = ["card"]

[[pipeline.sink]]
name = "audit"
type = "file"
path = "events.jsonl"
TOML

step "tailrace check tailrace.toml"
tailrace check tailrace.toml

step "tailrace run tailrace.toml: the table, the row that exists, and the snapshot's end"
tailrace run tailrace.toml 2>tailrace.log &
capture=$!
show events.jsonl 3

step "Changes arrive as they are committed"
write "INSERT INTO orders VALUES (2, 'created', 24.5, NULL);" "UPDATE orders SET status = 'shipped' WHERE id = 1;"
show events.jsonl 2

step "Stopped, tailrace misses nothing: the next run goes on from its position"
kill "$capture"
wait "$capture"
write "DELETE FROM orders WHERE id = 2;"
tailrace run tailrace.toml --once 2>>tailrace.log
show events.jsonl 1

step "tailrace status tailrace.toml"
tailrace status tailrace.toml
