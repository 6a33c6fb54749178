// Drives the TypeScript SDK's client, 1.x or 2.x, for `peers.drive`.
// It speaks the same lines as python_sdk.py, and finds the SDKs through NODE_PATH.

const readline = require("node:readline");

// 2.x writes hints with console.debug, which would land among our lines.
console.debug = console.error;

const heard = { notifications: [], elicitations: [], samplings: [], faults: [] };
const say = (value) => process.stdout.write(`${JSON.stringify(value)}\n`);
const described = ({ code, message, data }) => ({ code, message, data });

const v1 = (path) => require(`@modelcontextprotocol/sdk/${path}.js`);
const v2 = (path = "") => require(`@modelcontextprotocol/client${path}`);

function transport({ sdk, transport, server, headers }) {
  const isV1 = sdk === "ts1";
  const options = { requestInit: { headers } };
  switch (transport) {
    case "stdio": {
      const { StdioClientTransport } = isV1 ? v1("client/stdio") : v2("/stdio");
      const [command, ...args] = server;
      return new StdioClientTransport({ command, args, env: process.env });
    }
    case "http": {
      const { StreamableHTTPClientTransport } = isV1 ? v1("client/streamableHttp") : v2();
      return new StreamableHTTPClientTransport(new URL(server), options);
    }
    case "sse":
      return new (isV1 ? v1("client/sse") : v2()).SSEClientTransport(new URL(server), options);
    case "websocket":
      return new (v1("client/websocket").WebSocketClientTransport)(new URL(server));
  }
}

function newClient({ sdk, mode, elicit, sample }) {
  const isV1 = sdk === "ts1";
  const capabilities = {
    ...(elicit.length && { elicitation: { form: {} } }),
    ...(sample.length && { sampling: {} }),
  };
  const client = new (isV1 ? v1("client/index") : v2()).Client(
    { name: sdk, version: "1" },
    { capabilities, ...(mode === "auto" && { versionNegotiation: { mode } }) },
  );
  // Gives the answers in turn, and the last one from then on.
  const script = (kind, answers, method, schema) => {
    if (!answers.length) return;
    client.setRequestHandler(isV1 ? v1("types")[schema] : method, ({ params }) => {
      heard[kind].push(params);
      return answers[Math.min(heard[kind].length, answers.length) - 1];
    });
  };
  script("elicitations", elicit, "elicitation/create", "ElicitRequestSchema");
  script("samplings", sample, "sampling/createMessage", "CreateMessageRequestSchema");
  client.fallbackNotificationHandler = async ({ method, params }) => {
    heard.notifications.push({ method, params });
  };
  client.onerror = (error) => heard.faults.push(described(error));
  return client;
}

async function take(client, { sdk, timeout }, { method, params, progress }) {
  const outcome = { progress: [] };
  const options = { timeout: timeout * 1000, cacheMode: "bypass" };
  if (progress) options.onprogress = (update) => outcome.progress.push(update);
  const send = {
    "tools/call": () =>
      sdk === "ts1" ? client.callTool(params, undefined, options) : client.callTool(params, options),
    // 2.x checks answers against the output schemas in its cache, so the listing must land there.
    "tools/list": () => client.listTools(params, { ...options, cacheMode: "refresh" }),
    "resources/list": () => client.listResources(params, options),
    "resources/templates/list": () => client.listResourceTemplates(params, options),
    "resources/read": () => client.readResource(params, options),
    "resources/subscribe": () => client.subscribeResource(params, options),
    "prompts/list": () => client.listPrompts(params, options),
    "prompts/get": () => client.getPrompt(params, options),
    "logging/setLevel": () => client.setLoggingLevel(params.level, options),
    ping: () => client.ping(options),
  }[method];
  if (!send) throw new Error(`This driver does not know the method ${method}.`);
  try {
    outcome.result = await send();
  } catch (error) {
    outcome.error = described(error);
  }
  return outcome;
}

// The SDK handles an answer at once and a notification a little later, so it drops progress that
// comes in the same read as its answer. Whether that happens is chance, with or without a proxy.
function oneAtATime(connection) {
  for (const handler of ["onmessage", "onclose"]) {
    const handle = connection[handler];
    connection[handler] = (...args) => setImmediate(() => handle(...args));
  }
}

async function main() {
  const lines = readline.createInterface({ input: process.stdin })[Symbol.asyncIterator]();
  const setup = JSON.parse((await lines.next()).value);
  const client = newClient(setup);
  const connection = transport(setup);

  // 1.x tells the protocol version only to its transport.
  let protocol;
  const setVersion = connection.setProtocolVersion?.bind(connection);
  connection.setProtocolVersion = (version) => {
    protocol = version;
    setVersion?.(version);
  };

  try {
    await client.connect(connection, { timeout: setup.timeout * 1000 });
    oneAtATime(connection);
    say({ protocol });
    for await (const line of lines) {
      say({ outcomes: await Promise.all(JSON.parse(line).map((step) => take(client, setup, step))) });
    }
    client.onerror = undefined; // closing aborts open streams, which the SDK reports as errors
    await connection.terminateSession?.();
  } finally {
    await client.close();
  }
  say(heard);
}

main().catch((error) => say({ failed: described(error) }));
