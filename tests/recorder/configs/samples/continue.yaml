name: Café
version: 0.0.1
schema: v1
mcpServers:
  - uses: team/shared-server
  - name: Browser search
    command: npx
    args:
      # the newest
      - "@playwright/mcp@latest"
      - ${{ secrets.PROFILE }}
  - command: 'my-server'
    name: mine
  - name: docs
    type: streamable-http
    url: https://a.example/mcp
