// The sessions, as replay/report/sessions.py wrote them, and the questions asked of them.

const { sessions, texts, charactersPerToken } = JSON.parse(byId("data").textContent);

const textAt = (index) => texts[index][0];
const tokens = (characters) => Math.round(characters / charactersPerToken);
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

sessions.reverse(); // the newest first
for (const session of sessions) {
  session.calls = session.requests.filter((request) => request.call !== undefined);
  for (const request of session.requests) {
    request.outcome ??= "answered";
    request.got ??= request.sent;
    request.said ??= request.saw;
    request.original = session.calls[request.standsFor];
  }
  for (const loop of session.loops) {
    for (const index of loop.calls) session.calls[index].loop = loop;
  }
  for (const index of session.whatIf?.noted ?? []) session.calls[index].supposed = "noted";
}

const LOOP_KINDS = {
  repeat: "the same call, with the same answer",
  cycle: "calls going round, with the same answers",
  errors: "the same error, under varying arguments",
  varied: "the same answer, under varying arguments",
};

const FILTERS = {
  all: () => true,
  loops: (request) => request.loop,
  failures: (request) => ["error", "refused", "unanswered"].includes(request.outcome),
  rules: (request) => request.actions,
};

/** The tokens of the arguments and answers so far: at the start, then after each call. */
function curves(session) {
  let [noted, full] = [0, 0];
  const both = { withNotes: [0], without: [0] };
  for (const { asks = 0, reads = 0, spared = 0 } of session.calls) {
    const size = asks + reads + (session.whatIf ? 0 : spared);
    both.without.push(tokens((full += size)));
    both.withNotes.push(tokens((noted += size - spared)));
  }
  return both;
}

/** A search for some words, in any case. Each text is read once, however many calls have it. */
function searchFor(words) {
  const pattern = new RegExp(`(${words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  const holds = texts.map(([kept]) => pattern.test(kept));
  const isIn = (body) => body?.some((index) => holds[index]);
  const finds = (request) =>
    holds[request.name] ||
    [request.sent, request.got, request.saw, request.said, request.actions].some(isIn) ||
    request.asides?.some((aside) => isIn(aside.asked) || isIn(aside.answer));
  const found = new Map(sessions.map((session) => [session, session.requests.filter(finds)]));
  return { pattern, found };
}
