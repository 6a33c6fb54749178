// The runs, as replay/report/runs.py wrote them, and the questions asked of them.
// An entry of a run is a request or, if it has a `role`, what the user or the model said.

const { runs, texts, charactersPerToken } = JSON.parse(byId("data").textContent);

const tokens = (characters) => Math.round(characters / charactersPerToken);
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const costliestFirst = (one, other) => other.cost - one.cost;

const shownTexts = [];

/** A text as the page shows it, which is also what search reads. */
function textAt(index) {
  const [kept, , isJson] = texts[index];
  return (shownTexts[index] ??= visible(isJson ? readable(kept) : kept));
}

for (const run of runs) {
  run.calls = run.entries.filter((entry) => entry.call !== undefined);
  run.servers = [...new Set(run.sessions.map((session) => session.name))].sort();
  let prompt;
  for (const entry of run.entries) {
    if (entry.role === "user") prompt = entry;
    Object.assign(entry, { run, prompt, session: run.sessions[entry.session ?? 0] });
    if (entry.role) continue;
    entry.outcome ??= "answered";
    entry.got ??= entry.sent;
    entry.said ??= entry.saw;
    entry.original = run.calls[entry.standsFor];
  }
  for (const loop of run.loops) {
    loop.cost = loop.wasted_tokens;
    for (const index of loop.calls) run.calls[index].loop = loop;
  }
  for (const index of run.whatIf?.noted ?? []) run.calls[index].isSupposedNoted = true;
  run.loops.sort(costliestFirst);
  run.cost = run.loops[0]?.cost ?? (run.calls.length ? -1 : -2);
  run.prompt = run.entries.find((entry) => entry.role === "user");
}
runs.reverse().sort(costliestFirst); // by their worst loops, and else the newest first

const LOOP_KINDS = {
  repeat: "the same call, with the same answer",
  cycle: "calls going round, with the same answers",
  errors: "the same error, under varying arguments",
  varied: "the same answer, under varying arguments",
};

const ROLES = { user: "User", assistant: "Model", summary: "Summary" };

const FILTERS = {
  all: () => true,
  loops: (entry) => entry.loop,
  failures: (entry) => ["error", "refused", "unanswered"].includes(entry.outcome),
  rules: (entry) => entry.actions,
};

/** Whether a run's id, servers or first prompt hold these words. */
function isCalled({ id, servers, prompt }, words) {
  const names = [id, ...servers, prompt ? textAt(prompt.text) : ""];
  return names.some((name) => name.toLowerCase().includes(words.toLowerCase()));
}

/** Where to begin: in the worst loop, at its first note if it has one; else at the first call. */
function mostTelling({ entries, calls, loops }) {
  const looped = loops[0]?.calls.map((index) => calls[index]) ?? calls;
  return looped.find((call) => call.outcome === "noted") ?? looped[0] ?? entries[0];
}

/** The tokens of the arguments and answers so far: at the start, then after each call. */
function curves(run) {
  let [noted, full] = [0, 0];
  const both = { withNotes: [0], without: [0] };
  for (const { asks = 0, reads = 0, spared = 0 } of run.calls) {
    const size = asks + reads + (run.whatIf ? 0 : spared);
    both.without.push(tokens((full += size)));
    both.withNotes.push(tokens((noted += size - spared)));
  }
  return both;
}
