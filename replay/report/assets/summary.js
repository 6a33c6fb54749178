// What is said of a whole run, and of one of its loops.

/** Options for the command line: whole, and with a button that copies them. */
function copyable(options) {
  const words = visible(options).split(/( )/);
  const code = el(
    "code",
    "options",
    ...words.map((word, i) => (i % 2 ? word : el("span", "", word))),
  );
  const button = el("button", "", "Copy");
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(code); // for a browser that does not lend its clipboard
    await navigator.clipboard?.writeText(options).then(
      () => (button.textContent = "Copied"),
      () => (button.textContent = "Selected"),
    );
  });
  return [code, " ", button];
}

function facts({ at, tokensRead }) {
  const read = tokensRead && `the model read ${counted(tokensRead, "token")} in all`;
  return [moment(at), read].filter(Boolean).join(" · ");
}

/** The verdict, which opens into a line for each session. */
function sessionLines({ sessions, verdict, isSound }) {
  const line = ({ id, name, server, client }) =>
    el("p", "", [id, name, server, client].filter(Boolean).map(brief).join(" · "));
  return [el("summary", isSound ? "sound" : "unsound", verdict.join(" ")), ...sessions.map(line)];
}

function tiles({ calls, loops, whatIf }) {
  const tile = (label, value, kind) =>
    el("div", value ? kind : "", el("dt", "", label), el("dd", "", number(value)));
  const total = (items, field) => sum(items, (item) => item[field] ?? 0);
  const spared = tokens(total(calls, "spared"));
  return [
    tile("Tool calls", calls.length, ""),
    tile("Failures", calls.filter(FILTERS.failures).length, "error"),
    tile("Calls in loops", total(loops, "count"), "loop"),
    tile("Answer tokens", tokens(total(calls, "reads")), ""),
    tile("Wasted in loops", total(loops, "cost"), "loop"),
    spared < 0
      ? tile(whatIf ? "Notes would add" : "Added by notes", -spared, "loop")
      : tile(whatIf ? "Notes would save" : "Saved by notes", Math.abs(spared), "noted"),
  ];
}

function caption({ calls, whatIf }) {
  const counts = "Arguments and answers so far. Loops are shaded.";
  if (whatIf) {
    const from = `A real model would have reacted from call ${number(whatIf.noted[0] + 1)} on.`;
    return [`${counts} ${from} The what-if: `, ...copyable(whatIf.options)];
  }
  const hasNotes = calls.some((call) => call.outcome === "noted");
  return [counts, hasNotes ? " Dashed: every call answered in full." : " No call got a note."];
}

function loopStory(loop, { calls }) {
  const notes = loop.calls.filter((index) => calls[index].outcome === "noted").length;
  return [
    el("b", "", visible(loop.tools.join(" → "))),
    `: ${LOOP_KINDS[loop.kind]}. `,
    notes ? `${counted(notes, "call")} got a note. ` : "",
    ...(loop.cut_by ? ["To cut it: ", ...copyable(loop.cut_by)] : []),
  ];
}
