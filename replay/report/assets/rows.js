// The rows of the three lists: runs, loops and the timeline.

const loopBadge = (loop) => badge("loop", `${loop.kind} ×${number(loop.count)}`);

function runRow(run, search) {
  const [found, worst] = [search?.countIn(run), run.loops[0]];
  const loops = worst && counted(run.loops.length, "loop");
  const about = [dayAndTime(run.at), counted(run.calls.length, "call"), loops];
  return el(
    "div",
    "run",
    el("b", "", brief(run.prompt ? textAt(run.prompt.text) : run.servers.join(", "))),
    found
      ? badge("found", `${number(found)} found`)
      : worst && badge("loop", `~${compact(worst.cost)}`),
    el("span", "quiet", about.filter(Boolean).join(" · ")),
    el("code", "quiet", brief(run.id)),
  );
}

function loopRow(loop) {
  return el(
    "div",
    "finding",
    el("span", "", loopBadge(loop)),
    el("b", "", brief([...new Set(loop.tools)].join(" → "))),
    el("span", "quiet", `calls ${number(loop.calls[0] + 1)}–${number(loop.calls.at(-1) + 1)}`),
    el("span", "", `~${number(loop.cost)} wasted`),
  );
}

function entryRow(entry, pattern) {
  const { role, call, loop, outcome, took } = entry;
  const isCall = call !== undefined;
  const opening = (index) => marked(brief(textAt(index)), pattern);
  const about = role
    ? [el("b", "", ROLES[role]), " ", ...opening(entry.text)]
    : [el("b", "", ...opening(entry.name)), " ", el("code", "", ...opening(entry.sent[0]))];
  return el(
    "div",
    `entry ${loop ? "looped" : ""} ${role ?? (isCall ? "" : "quiet")}`,
    el("span", "quiet", isCall && number(call + 1)),
    el("span", "quiet", elapsed(entry.at)),
    el("span", "", ...about),
    el("span", "", outcome && outcome !== "answered" && badge(outcome)),
    el("span", "", isCall && number(tokens(entry.reads ?? 0))),
    el("span", "quiet", took && duration(took)),
  );
}
