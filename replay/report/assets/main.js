// The page: what is chosen, and the parts that show it.

const view = { run: null, entry: null, search: null, filter: "all", listed: runs };

const address = new Address(followAddress);
const runList = new List(
  byId("runs"),
  (run) => runRow(run, view.search),
  (run, isStep) => go(run, view.search ? run.entries.find(isFound) : mostTelling(run), isStep),
);
const loopList = new List(byId("loops"), loopRow, (loop, isStep) =>
  pick(view.run.calls[loop.calls[0]], isStep),
);
const timeline = new List(byId("timeline"), (each) => entryRow(each, view.search?.pattern), pick);
const chart = new Chart(byId("chart"), byId("legend"), pick);

const isFound = (entry) => view.search?.countIn(entry) > 0;
const passesFilter = (entry) => FILTERS[view.filter](entry);
const isShown = (entry) => passesFilter(entry) && (!view.search || isFound(entry));

/** What the user chose. `isStep` says that it was by a key, on the way through a list. */
function go(run, entry, isStep) {
  byId("notice").hidden = true;
  show(run, entry);
  address.write(run, entry, isStep);
}

function pick(entry, isStep) {
  go(entry.run, entry, isStep);
  if (!isStep && !view.search) revealDetail(byId("detail"));
}

function followAddress() {
  const { run = runs[0], entry = mostTelling(run), isBroken } = address.read();
  byId("notice").hidden = !isBroken;
  show(run, entry);
}

/** Show an entry, even if the filter or the search hides it. */
function show(run, entry) {
  if (entry && !isShown(entry)) {
    if (!passesFilter(entry)) view.filter = byId("filters").elements.filter.value = "all";
    if (!isFound(entry)) byId("search").value = "";
    narrow();
  }
  if (run !== view.run) showRun(run);
  view.entry = entry;
  view.search?.enter(entry);
  showEntry(entry);
}

function showRun(run) {
  view.run = run;
  byId("name").textContent = brief(run.servers.join(", "));
  byId("id").textContent = brief(run.id);
  byId("facts").textContent = facts(run);
  byId("sessions").replaceChildren(...sessionLines(run));
  byId("tiles").replaceChildren(...tiles(run));
  byId("caption").replaceChildren(...caption(run));
  byId("looping").hidden = run.loops.length === 0;
  runList.select(run);
  chart.show(run);
  loopList.show(run.loops);
  showTimeline();
}

function showTimeline() {
  const { entries } = view.run;
  const shown = entries.filter(isShown);
  byId("shown").textContent =
    shown.length < entries.length ? `${number(shown.length)} of ${number(entries.length)}` : "";
  timeline.show(shown);
}

function showEntry(entry) {
  const { run, search } = view;
  const [prompt, loop] = [entry?.prompt ?? run.prompt, entry?.loop ?? run.loops[0]];
  byId("prompt").textContent = prompt ? textAt(prompt.text).slice(0, 1000) : "";
  byId("loop").replaceChildren(...(loop ? loopStory(loop, run) : []));
  byId("found").textContent = search?.status ?? "";
  byId("detail").replaceChildren(...detail(entry, search?.pattern));
  byId("detail").scrollTop = 0;
  timeline.select(entry);
  chart.select(entry);
  loopList.select(loop);
  if (isFound(entry)) revealMark(byId("detail"), search.current.mark);
}

/** Apply the filter of runs, the filter of entries and the search, each within the one before. */
function narrow() {
  const wanted = byId("run-filter").value.trim();
  const candidates = byId("looped").checked ? runs.filter((run) => run.loops.length) : runs;
  const listed = candidates.filter((run) => isCalled(run, wanted));
  const words = byId("search").value.trim();
  const among = listed.flatMap((run) => run.entries).filter(passesFilter);
  view.search = words ? new Search(words, among) : null;
  view.listed = listed.filter((run) => !view.search || view.search.countIn(run));
  byId("listed").textContent = `${number(view.listed.length)} of ${counted(runs.length, "run")}`;
  runList.show(view.listed, view.run);
  if (view.run) showTimeline();
}

/** Stay with what is chosen if it is still there; else go to the first that is. */
function onNarrowed() {
  narrow();
  const run = view.listed.includes(view.run) ? view.run : (view.listed[0] ?? view.run);
  const preferred = run === view.run ? view.entry : mostTelling(run);
  const candidates = view.search ? [view.search.current?.entry] : [preferred, ...run.entries];
  const entry = candidates.find((each) => each && isShown(each));
  if (entry) return go(entry.run, entry, true);
  if (run !== view.run) showRun(run);
  showEntry(undefined);
}

function stepMatch(matches) {
  if (!view.search?.total) return;
  view.search.step(matches);
  pick(view.search.current.entry, true);
}

function listen() {
  const box = byId("search");
  for (const id of ["search", "run-filter", "looped"])
    byId(id).addEventListener("input", onNarrowed);
  byId("filters").addEventListener("change", (event) => {
    view.filter = event.target.value;
    onNarrowed();
  });
  byId("next").addEventListener("click", () => stepMatch(1));
  byId("previous").addEventListener("click", () => stepMatch(-1));
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter") stepMatch(event.shiftKey ? -1 : 1);
    if (event.key === "ArrowDown") byId("timeline").focus();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.type === "search") return;
    event.preventDefault();
    box.focus();
    box.select();
  });
}

byId("totals").textContent = [
  counted(runs.length, "run"),
  counted(runs.flatMap((run) => run.calls).length, "tool call"),
  counted(runs.flatMap((run) => run.loops).length, "loop"),
].join(" · ");
byId(runs.length ? "report" : "no-runs").hidden = false;
if (runs.length) {
  narrow();
  followAddress();
  if (location.hash) revealDetail(byId("detail"));
  else history.replaceState(null, "", Address.of(view.run, view.entry));
  listen();
}
