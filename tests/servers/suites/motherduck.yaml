server: ["${env.PEERS}/motherduck/bin/mcp-server-motherduck", --db-path, "${tmp}/shop.duckdb", --read-write]
env: {FASTMCP_CHECK_FOR_UPDATES: "off"}
calls:
  - tool: execute_query
    arguments: {sql: "CREATE TABLE orders (id UUID DEFAULT uuid(), item TEXT, price DECIMAL(6, 2))"}
  - tool: execute_query
    arguments: {sql: "INSERT INTO orders (item, price) VALUES ('tea', 4.25) RETURNING id"}
    save: {order: "result.content[0].text.rows[0][0]"}
  - tool: execute_query
    arguments: {sql: "SELECT * FROM orders WHERE id = '${order}'"}
  - tool: execute_query
    arguments: {sql: SELECT * FROM missing}
  - tool: list_databases
  - tool: list_tables
  - tool: list_columns
    arguments: {table: orders}
