// One entry: what the client sent and saw, and what the server got and said where that differs.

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

/** The client's side and the server's. Where they agree, one pane stands for both. */
function sides(titles, client, server, absent) {
  const own = { title: titles.client, body: client, absent: "No answer." };
  if (String(client) === String(server)) return [{ ...own, title: titles.both }];
  return [own, { title: titles.server, body: server, absent }];
}

function panesOf(entry) {
  if (entry.role) return [{ title: "", body: [entry.text] }];
  const { sent, got, saw, said, original, asides = [] } = entry;
  const answered = { ...ANSWERED };
  if (original) answered.server = `The server had said, at call ${number(original.call + 1)}`;
  else if (!saw.length && said.length) answered.server = "The server said, too late";
  const unheard = got.length ? "No answer." : "Nothing: it was not asked.";
  return [
    ...sides(ASKED, sent, got, "Nothing: it was not passed on."),
    ...asides.flatMap(({ to, name, asked, answer }) => [
      { title: `The proxy asked the ${to}: ${brief(textAt(name))}`, body: asked },
      { title: `The ${to} told the proxy`, body: answer ?? [], absent: "No answer." },
    ]),
    ...sides(answered, saw, original?.said ?? said, unheard),
  ];
}

/** The texts in which `detail` marks matches, in its order. */
function textsOf(entry) {
  const heading = entry.role ? [] : [entry.name, ...(entry.actions ?? [])];
  return [...heading, ...panesOf(entry).flatMap(({ body }) => body)];
}

// A length counts characters, and JavaScript counts some characters twice.
const keptLength = (index) => Array.from(texts[index][0]).length;
const isCut = (index) => keptLength(index) < texts[index][1];

function textBlock(index, classes, pattern) {
  const cut = `Cut here, after ${number(keptLength(index))} of ${number(texts[index][1])} characters. Search reads no further; the log has the rest.`;
  return [
    el("pre", classes, ...marked(textAt(index), pattern)),
    isCut(index) && el("p", "cut", cut),
  ];
}

function pane({ title, body, absent }, pattern) {
  const parts = body.flatMap((index, part) => textBlock(index, part ? "fields" : "", pattern));
  return el(
    "div",
    "pane",
    el("h4", "", title, body.some(isCut) && badge("loop", "cut short")),
    el("div", "body", ...(body.length ? parts : [el("p", "quiet", absent)])),
  );
}

function remarks({ run, session, loop, repeatOf, spared, isSupposedNoted, usage, model }) {
  return [
    run.sessions.length > 1 && `In session ${brief(session.id)}, of ${brief(session.name)}.`,
    loop && `One of ${counted(loop.count, "call")} in a loop: ${LOOP_KINDS[loop.kind]}.`,
    repeatOf !== undefined && `It repeats call ${number(repeatOf + 1)}.`,
    isSupposedNoted && "In the what-if, this call gets a note.",
    spared &&
      `The note ${spared > 0 ? "saves" : "adds"} ~${counted(tokens(Math.abs(spared)), "token")}.`,
    usage &&
      `${brief(model ?? "The model")} read ${counted(usage.input, "token")}, and wrote ${number(usage.output)}.`,
  ].filter(Boolean);
}

/** Highlight one of the marks, and scroll to it if it is out of sight or under a heading. */
function revealMark(box, index) {
  const mark = box.querySelectorAll("mark")[index];
  mark.className = "current";
  const { top, bottom } = mark.getBoundingClientRect();
  const bar = box.querySelector(".bar");
  const ceiling = bar.contains(mark) ? 0 : bar.getBoundingClientRect().bottom;
  const floor = Math.min(box.getBoundingClientRect().bottom, innerHeight);
  if (top < ceiling || bottom > floor) mark.scrollIntoView({ block: "center" });
}

/** In a narrow window the entry comes last on the page, and not beside the rest. */
function revealDetail(box) {
  if (box.getBoundingClientRect().top > innerHeight / 2) box.scrollIntoView();
}

function detail(entry, pattern) {
  if (!entry) return [el("p", "empty", "No request to show.")];
  const { role, call, outcome, actions = [] } = entry;
  const place = call !== undefined && el("span", "quiet", `Call ${number(call + 1)} `);
  const name = role ? [ROLES[role]] : marked(textAt(entry.name), pattern);
  return [
    el("div", "bar", el("h3", "", place, ...name), outcome && badge(outcome)),
    el(
      "div",
      "story",
      el("p", "", remarks(entry).join(" ")),
      ...actions.map((action) => el("p", "action", ...marked(textAt(action), pattern))),
      ...panesOf(entry).map((each) => pane(each, pattern)),
    ),
  ];
}
