"""Put the proxy in front of the servers in a client's config, and take it out again."""
