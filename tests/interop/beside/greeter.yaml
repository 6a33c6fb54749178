server: ["${python}", server.py]
calls:
  - tool: greet
    arguments: {name: Ann}
