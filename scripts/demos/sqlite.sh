# shellcheck shell=bash
# The trigger and the timestamp strategy, and the guard, on an SQLite file. scripts/demo runs it.

# shellcheck source=scripts/demos/steps.sh
source "$(dirname "${BASH_SOURCE[0]}")/steps.sh"

sql() { sqlite3 -bail -cmd '.timeout 10000' shop.db >/dev/null; }

step "An SQLite file in $PWD"
write "PRAGMA journal_mode = WAL;" \
  "CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT, card TEXT, updated_at TEXT);" \
  "CREATE TABLE stock (sku TEXT PRIMARY KEY, count INT, updated_at TEXT DEFAULT CURRENT_TIMESTAMP);" \
  "CREATE INDEX stock_by_stamp ON stock (updated_at, sku);" \
  "INSERT INTO orders (status, card) VALUES ('paid', '4000000000000002');" \
  "INSERT INTO stock (sku, count) VALUES ('wheel', 3);"

step "tailrace.toml: one table by triggers, and one by its stamps"
tee tailrace.toml <<'TOML'
[[pipeline]]
name = "orders"
source = "sqlite:shop.db"
strategy = "trigger"
tables = ["orders"]
table.orders.exclude_columns = ["card"]
sink = [{ name = "audit", type = "file", path = "orders.jsonl" }]

[[pipeline]]
name = "stock"
source = "sqlite:shop.db"
strategy = "timestamp"
tables = ["stock"]
timestamp = { column = "updated_at", hard_deletes = true, sweep_interval = "1s" }
sink = [{ name = "audit", type = "file", path = "stock.jsonl" }]
TOML

step "tailrace run tailrace.toml --install: for each, the table, the row that exists, and the snapshot's end"
tailrace run tailrace.toml --install 2>tailrace.log &
capture=$!
show orders.jsonl 3
show stock.jsonl 3

step "Triggers give every change, with the row before and after"
write "INSERT INTO orders (status) VALUES ('created');" "UPDATE orders SET status = 'shipped' WHERE id = 1;" \
  "DELETE FROM orders WHERE id = 2;"
show orders.jsonl 3

step "Stamps give each row's latest state, and a sweep finds the deletes"
write "INSERT INTO stock (sku, count) VALUES ('gear', 8);"
show stock.jsonl 1
write "UPDATE stock SET count = 7, updated_at = CURRENT_TIMESTAMP WHERE sku = 'gear';"
show stock.jsonl 1
write "DELETE FROM stock WHERE sku = 'wheel';"
show stock.jsonl 1

step "Stopped, tailrace misses nothing: the next run goes on from its positions"
kill "$capture"
wait "$capture"
write "UPDATE orders SET status = 'delivered';" "UPDATE stock SET count = 6, updated_at = CURRENT_TIMESTAMP;"
tailrace status tailrace.toml --pipeline orders
tailrace run tailrace.toml --once 2>>tailrace.log
show orders.jsonl 1
show stock.jsonl 1

step "A table takes one strategy: tailrace run sqlite:shop.db --table orders --strategy timestamp"
code=0
tailrace run sqlite:shop.db --table orders --strategy timestamp --once 2>refusal.log || code=$?
sed -n '/^error/,$p' refusal.log
echo "exit code $code"
((code == 2))
