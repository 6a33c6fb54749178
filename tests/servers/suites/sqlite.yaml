server: ["${env.PEERS}/sqlite/bin/mcp-server-sqlite", --db-path, "${tmp}/shop.db"]
calls:
  - tool: create_table
    arguments:
      query: >-
        CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT, price REAL,
        ref TEXT DEFAULT (lower(hex(randomblob(12)))), placed TEXT DEFAULT CURRENT_TIMESTAMP)
  - tool: write_query
    arguments: {query: "INSERT INTO orders (item, price) VALUES ('tea', 4.25), ('jam', 3.5)"}
  - tool: read_query
    arguments: {query: SELECT * FROM orders}
  - tool: read_query
    arguments: {query: DELETE FROM orders}
  - tool: list_tables
  - tool: describe_table
    arguments: {table_name: orders}
  - tool: append_insight
    arguments: {insight: Tea sells best.}
  - resource: memo://insights
