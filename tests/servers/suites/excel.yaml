server: ["${env.PEERS}/excel/bin/excel-mcp-server", stdio, --allow-dir, "${tmp}"]
calls:
  - tool: create_workbook
    arguments: {path: "${tmp}/shop.xlsx"}
  - tool: create_sheet
    arguments: {path: "${tmp}/shop.xlsx", new_name: Orders}
  - tool: write_range
    arguments:
      path: ${tmp}/shop.xlsx
      sheet: Orders
      at: A1
      rows: [[item, price], [tea, 4.25], [jam, 3.5], [total, "=SUM(B2:B3)"]]
  - tool: read_range
    arguments: {path: "${tmp}/shop.xlsx", sheet: Orders}
  - tool: find_cells
    arguments: {path: "${tmp}/shop.xlsx", query: tea}
  - tool: describe_workbook
    arguments: {path: "${tmp}/shop.xlsx"}
  - tool: read_range
    arguments: {path: "${root}/outside.xlsx", sheet: Orders}
  - tool: read_range
    arguments: {path: "${tmp}/missing.xlsx", sheet: Orders}
