server: ["${env.PEERS}/time/bin/mcp-server-time", --local-timezone, UTC]
# convert_time answers with today's date, and both tools with the weekday.
patterns: ['\d{4}-\d\d-\d\d(?=T)', '[A-Z][a-z]+day']
calls:
  - tool: get_current_time
    arguments: {timezone: UTC}
  - tool: get_current_time
    arguments: {timezone: Asia/Tokyo}
  - tool: get_current_time
    arguments: {timezone: Mars/Olympus}
  - tool: convert_time
    arguments: {source_timezone: Asia/Tokyo, time: "${env.NOT_NOW}", target_timezone: Asia/Kolkata}
  - tool: convert_time
    arguments: {source_timezone: UTC, time: "25:00", target_timezone: Asia/Tokyo}
