GOOSE_MODEL: some-model
extensions:
  developer:
    enabled: true
    type: builtin
    name: developer
  git:
    enabled: true
    type: stdio
    name: git
    cmd: uvx  # pinned elsewhere
    args:
    - mcp-server-git
    envs: {}
    env_keys: []
    timeout: 300
  bare:
    type: stdio
    name: bare
    cmd: /opt/bin/bare
    args: []
  docs:
    enabled: true
    type: streamable_http
    name: docs
    uri: https://a.example/mcp?team=a
    envs: {}
    env_keys: []
    headers: {}
    timeout: 300
