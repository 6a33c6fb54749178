server:
  - ${env.PEERS}/bin/node
  - ${env.PEERS}/dbhub/node_modules/@bytebase/dbhub/dist/index.js
  - --dsn=sqlite:///${tmp}/shop.db
calls:
  - tool: execute_sql
    arguments:
      sql: CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT, price REAL, due TEXT)
  - tool: execute_sql
    arguments: {sql: "INSERT INTO orders VALUES (1, 'tea', 4.25, datetime('now', '+1 hour'))"}
  - tool: execute_sql
    arguments: {sql: SELECT * FROM orders}
  - tool: execute_sql
    arguments: {sql: SELECT * FROM missing}
  - tool: search_objects
    arguments: {object_type: table, detail_level: full}
