// One request: what the client sent and saw, beside what the server got and said.

const SUPPOSED = {
  noted: "In the what-if, this call gets a note.",
};

// A length counts characters, and JavaScript counts some characters twice.
const keptLength = (index) => Array.from(textAt(index)).length;
const isCut = (index) => keptLength(index) < texts[index][1];

function textOf(index, classes, pattern) {
  const [kept, length, isJson] = texts[index];
  const cut = `Cut here, after ${number(keptLength(index))} of ${number(length)} characters. Search reads no further; the log has the rest.`;
  return [
    el("pre", classes, ...marked(isJson ? indented(kept) : kept, pattern)),
    isCut(index) && el("p", "cut", cut),
  ];
}

function pane(title, body, absent, pattern) {
  const parts = body.flatMap((index, part) => textOf(index, part ? "fields" : "", pattern));
  const content = el("div", "body", ...(body.length ? parts : [el("p", "quiet", absent)]));
  if (body.length) content.tabIndex = 0;
  const heading = el("h4", "", title, body.some(isCut) && badge("loop", "cut short"));
  return el("div", "pane", heading, content);
}

/** The client's side and the server's. Where they agree, one pane stands for both. */
function sides(titles, client, server, absent, pattern) {
  if (String(client) === String(server)) {
    return el("div", "sides", pane(titles.both, client, absent.client, pattern));
  }
  return el(
    "div",
    "sides",
    pane(titles.client, client, absent.client, pattern),
    pane(titles.server, server, absent.server, pattern),
  );
}

const ASKED = {
  client: "The client sent",
  server: "The server got",
  both: "The client sent, and the server got",
};
const ANSWERED = {
  client: "The client saw",
  server: "The server said",
  both: "The server said, and the client saw",
};

function remarks(request) {
  const { loop, repeatOf, spared, supposed } = request;
  return [
    loop && `One of ${counted(loop.count, "call")} in a loop: ${LOOP_KINDS[loop.kind]}.`,
    repeatOf !== undefined && `It repeats call ${number(repeatOf + 1)}.`,
    SUPPOSED[supposed],
    spared &&
      `The note ${spared > 0 ? "saves" : "adds"} ~${counted(tokens(Math.abs(spared)), "token")}.`,
  ].filter(Boolean);
}

function detail(request, pattern) {
  if (!request) return [el("p", "empty", "No request to show.")];
  const { call, sent, got, saw, said, original, actions = [], asides = [] } = request;
  const title = call === undefined ? "" : el("span", "quiet", `Call ${number(call + 1)} `);
  const earlier = original && {
    ...ANSWERED,
    server: `The server had said, at call ${number(original.call + 1)}`,
  };
  const unheard = got.length ? "No answer." : "Nothing: it was not asked.";
  return [
    el("div", "bar", el("h3", "", title, brief(textAt(request.name))), badge(request.outcome)),
    el(
      "div",
      "story",
      el("p", "", remarks(request).join(" ")),
      ...actions.map((action) => el("p", "action", ...marked(textAt(action), pattern))),
      sides(ASKED, sent, got, { server: "Nothing: it was not passed on." }, pattern),
      ...asides.map(({ to, name, asked, answer }) =>
        el(
          "div",
          "sides",
          pane(`The proxy asked the ${to}: ${brief(textAt(name))}`, asked, "", pattern),
          pane(`The ${to} told the proxy`, answer ?? [], "No answer.", pattern),
        ),
      ),
      sides(
        earlier ?? ANSWERED,
        saw,
        original?.said ?? said,
        { client: "No answer.", server: unheard },
        pattern,
      ),
    ),
  ];
}

const badge = (kind, text = kind) => el("span", `badge ${kind}`, text);
