server: ["${env.PEERS}/markitdown/bin/markitdown-mcp"]
calls:
  - tool: convert_to_markdown
    arguments: {uri: "file://${root}/documents/prices.csv"}
  - tool: convert_to_markdown
    arguments: {uri: "file://${root}/documents/shop.html"}
  - tool: convert_to_markdown
    arguments: {uri: "data:text/html,<ul><li>tea</li><li>jam</li></ul>"}
  - tool: convert_to_markdown
    arguments: {uri: "file://${root}/documents/missing.pdf"}
  - tool: convert_to_markdown
    arguments: {uri: "shop:prices"}
