// The address names what is chosen, as #run=ID&call=N, so links, reloads and Back work.

const SETTLE_MS = 100;

class Address {
  #wasStep = false;
  #waiting;
  #timer;

  /** `onChange()` hears when the user follows a link, or goes back or forward. */
  constructor(onChange) {
    addEventListener("popstate", () => {
      [this.#wasStep, this.#waiting] = [false, undefined];
      onChange();
    });
  }

  /** The run and the entry that the address names. Either may be missing from this report. */
  read() {
    const named = new URLSearchParams(location.hash.slice(1));
    const run = runs.find(({ id }) => id === named.get("run"));
    const entry = run?.calls[named.get("call") - 1] ?? run?.entries[named.get("entry") - 1];
    const isBroken = named.size > 0 && (!run || (named.size > 1 && !entry));
    return { run, entry, isBroken };
  }

  /** A series of steps, as by an arrow key or through matches, is one place in the history. */
  write(run, entry, isStep) {
    const hash = Address.of(run, entry);
    if (isStep && this.#wasStep) {
      this.#waiting = hash; // browsers limit how often a page may change its address
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#settle(), SETTLE_MS);
      return;
    }
    this.#settle();
    if (hash === location.hash) return;
    history.pushState(null, "", hash);
    this.#wasStep = isStep;
  }

  #settle() {
    if (this.#waiting) history.replaceState(null, "", this.#waiting);
    this.#waiting = undefined;
  }

  static of(run, entry) {
    const named = new URLSearchParams({ run: run.id });
    if (entry?.call !== undefined) named.set("call", entry.call + 1);
    else if (entry) named.set("entry", run.entries.indexOf(entry) + 1);
    return `#${named}`;
  }
}
