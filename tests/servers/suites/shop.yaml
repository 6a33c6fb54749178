server: ["${python}", -I, -S, "${env.SHOP}", more, "${env.PLANTED}"]
calls:
  - tool: price
    arguments: {item: tea}
  - tool: session
  - tool: account
  - tool: export
  - tool: order
    arguments: {item: jam}
    save:
      order: {path: "result.content[0].text", regex: 'ord_\w+'}
  - tool: get_order
    arguments: {id: "${order}"}
  - tool: locate
    arguments: {path: "${tmp}/a.txt"}
