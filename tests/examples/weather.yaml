server: ["${python}", server.py]
calls:
  - tool: forecast
    arguments: {city: Oslo}
  - tool: forecast
    arguments: {city: Lima}
