// The page: what is chosen, and the parts that show it.

const view = { session: null, request: null, search: null, filter: "all" };

const sessionList = new List(byId("sessions"), sessionRow, (session) => openSession(session));
const loopList = new List(byId("loops"), loopRow, (loop) =>
  reveal(view.session.calls[loop.calls[0]]),
);
const timeline = new List(byId("timeline"), requestRow, choose);
const chart = new Chart(byId("chart"), byId("legend"), reveal);

function sessionRow(session) {
  const found = view.search?.found.get(session).length;
  const loops = session.loops.length;
  return el(
    "div",
    "session",
    el("b", "", brief(session.name)),
    found
      ? badge("found", `${number(found)} found`)
      : loops > 0 && badge("loop", counted(loops, "loop")),
    el("span", "quiet", `${dayAndTime(session.at)} · ${counted(session.calls.length, "call")}`),
  );
}

function loopRow(loop) {
  const notes = loop.calls.filter((index) => view.session.calls[index].outcome === "noted").length;
  const span = `calls ${number(loop.calls[0] + 1)}–${number(loop.calls.at(-1) + 1)}`;
  const saved = loop.saved_tokens ? `, ~${number(loop.saved_tokens)} saved` : "";
  return el(
    "div",
    "finding",
    el(
      "span",
      "",
      badge("loop", `${loop.kind} ×${number(loop.count)}`),
      el("b", "", brief(loop.tools.join(" → "))),
    ),
    el("span", "quiet", `${span} · ~${number(loop.wasted_tokens)} tokens wasted${saved}`),
    loop.cut_by
      ? el("span", "quiet", "To cut it: ", el("code", "", brief(loop.cut_by)))
      : el("span", "quiet", notes > 0 && `${counted(notes, "call")} got a note.`),
  );
}

function requestRow(request) {
  const { call, loop, outcome, took } = request;
  const isCall = call !== undefined;
  const pattern = view.search?.pattern;
  const name = el("b", "", ...marked(textAt(request.name).slice(0, 200), pattern));
  const asked = el("code", "", ...marked(textAt(request.sent[0]).slice(0, 200), pattern));
  const begins =
    loop && loop.calls[0] === call && badge("loop", `${loop.kind} ×${number(loop.count)}`);
  return el(
    "div",
    `request ${loop ? "looped" : ""} ${isCall ? "" : "quiet"}`,
    el("span", "quiet", isCall && number(call + 1)),
    el("span", "quiet", elapsed(request.at)),
    el("span", "", name, " ", asked),
    el("span", "", begins, outcome !== "answered" && badge(outcome)),
    el("span", "", isCall && number(tokens(request.reads ?? 0))),
    el("span", "quiet", took && duration(took)),
  );
}

function tiles({ calls, loops, whatIf }) {
  const tile = (label, value, kind) =>
    el("div", `card ${value ? kind : ""}`, el("dt", "", label), el("dd", "", number(value)));
  const total = (field) => tokens(sum(calls, (call) => call[field] ?? 0));
  const spared = total("spared");
  return [
    tile("Tool calls", calls.length, ""),
    tile("Failures", calls.filter(FILTERS.failures).length, "error"),
    tile(
      "Calls in loops",
      sum(loops, (loop) => loop.count),
      "loop",
    ),
    tile("Tokens of answers", total("reads"), ""),
    tile(
      "Wasted in loops",
      sum(loops, (loop) => loop.wasted_tokens),
      "loop",
    ),
    spared < 0
      ? tile(whatIf ? "Notes would add" : "Added by notes", -spared, "loop")
      : tile(whatIf ? "Notes would save" : "Saved by notes", Math.abs(spared), "noted"),
  ];
}

function caption({ calls, whatIf }) {
  const counts = "Arguments and answers so far. Loops are shaded.";
  if (whatIf) {
    const from = `a real model would have reacted from call ${number(whatIf.noted[0] + 1)} on`;
    return [
      `${counts} Dashed: a what-if with `,
      el("code", "", brief(whatIf.options)),
      `; ${from}.`,
    ];
  }
  const hasNotes = calls.some((call) => call.outcome === "noted");
  return [counts, hasNotes ? " Dashed: every call answered in full." : " No call got a note."];
}

function openSession(session, request) {
  view.session = session;
  byId("name").textContent = brief(session.name);
  byId("id").textContent = brief(session.id);
  byId("facts").textContent = [moment(session.at), session.server, session.client]
    .filter(Boolean)
    .map(brief)
    .join(" · ");
  byId("verdict").textContent = session.verdict.join(" ");
  byId("verdict").className = session.isSound ? "sound" : "unsound";
  byId("tiles").replaceChildren(...tiles(session));
  byId("caption").replaceChildren(...caption(session));
  byId("no-loops").hidden = session.loops.length > 0;
  byId("loops").hidden = session.loops.length === 0;
  chart.show(session);
  loopList.show(session.loops);
  showRequests(request ?? (view.search ? null : mostTelling(session)));
}

/** Where to begin: at the first note, else the first loop, else the first call. */
function mostTelling({ calls }) {
  return (
    calls.find((call) => call.outcome === "noted") ?? calls.find((call) => call.loop) ?? calls[0]
  );
}

function showRequests(wanted) {
  const { session, search, filter } = view;
  const shown = (search?.found.get(session) ?? session.requests).filter(FILTERS[filter]);
  const request = shown.includes(wanted) ? wanted : shown[0];
  const all = counted(session.requests.length, "request");
  byId("found").textContent =
    search || filter !== "all" ? `${number(shown.length)} of ${all}` : all;
  timeline.show(shown, request);
  choose(request);
}

function choose(request) {
  view.request = request ?? view.request; // to come back to, after a search that finds nothing
  byId("detail").replaceChildren(...detail(request, view.search?.pattern));
  for (const body of byId("detail").querySelectorAll(".body:has(mark)")) {
    body.scrollTop = body.querySelector("mark").offsetTop - body.clientHeight / 2;
  }
  chart.select(request);
  loopList.select(request?.loop);
}

/** Go to a call, even if the filter or the search hides it. */
function reveal(call) {
  if (!call) return;
  if (!FILTERS[view.filter](call)) {
    view.filter = "all";
    byId("filters").querySelector("input").checked = true;
  }
  if (view.search && !view.search.found.get(view.session).includes(call)) {
    byId("search").value = "";
    search("");
  }
  showRequests(call);
}

function search(words) {
  view.search = words ? searchFor(words) : null;
  const shown = sessions.filter((session) => view.search?.found.get(session).length ?? true);
  const session = shown.includes(view.session) ? view.session : (shown[0] ?? view.session);
  byId("sessions-title").textContent = words
    ? `In ${counted(shown.length, "session")}`
    : "Sessions";
  sessionList.show(shown, session);
  if (session === view.session) showRequests(view.request);
  else openSession(session);
}

function listen() {
  const box = byId("search");
  box.addEventListener("input", () => search(box.value.trim()));
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter") timeline.step(event.shiftKey ? -1 : 1);
    if (event.key === "ArrowDown") byId("timeline").focus();
  });
  byId("filters").addEventListener("change", (event) => {
    view.filter = event.target.value;
    showRequests(view.request);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === box) return;
    event.preventDefault();
    box.focus();
    box.select();
  });
}

byId("totals").textContent = [
  counted(sessions.length, "session"),
  counted(
    sum(sessions, (session) => session.calls.length),
    "tool call",
  ),
  counted(
    sum(sessions, (session) => session.loops.length),
    "loop",
  ),
].join(" · ");
byId(sessions.length ? "report" : "no-sessions").hidden = false;
if (sessions.length) {
  const newest = sessions.find((session) => session.calls.length) ?? sessions[0];
  sessionList.show(sessions, newest);
  openSession(newest);
  listen();
}
