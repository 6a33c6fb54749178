// A search of every run, and a place among its matches.

/** The words in any case, however they are spaced around JSON's punctuation. */
function patternFor(words) {
  const pieces = words.split(/\s*([:,{}[\]])\s*/).filter(Boolean);
  const escaped = pieces.map((piece) => piece.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return new RegExp(`(${escaped.join("\\s*").replace(/\s+/g, "\\s+")})`, "i");
}

class Search {
  #counts = new Map();
  #entries = [];
  #place = 0;
  total = 0;

  /** Each text is read once, however many entries have it. */
  constructor(words, among) {
    this.pattern = patternFor(words);
    const inText = [];
    const count = (index) =>
      (inText[index] ??= (splitAtMatches(textAt(index), this.pattern).length - 1) / 2);
    for (const entry of among) {
      const matches = sum(textsOf(entry), count);
      if (!matches) continue;
      this.#counts.set(entry, { before: this.total, matches });
      this.#counts.set(entry.run, { matches: this.countIn(entry.run) + matches });
      this.#entries.push(entry);
      this.total += matches;
    }
  }

  countIn(entryOrRun) {
    return this.#counts.get(entryOrRun)?.matches ?? 0;
  }

  /** The current match: its entry, and which of that entry's marks it is. */
  get current() {
    const entry = this.#entries.findLast((each) => this.#counts.get(each).before <= this.#place);
    return entry && { entry, mark: this.#place - this.#counts.get(entry).before };
  }

  get status() {
    return this.total ? `${number(this.#place + 1)} of ${number(this.total)}` : "No match";
  }

  /** Go on by so many matches, round the ends. */
  step(matches) {
    if (this.total) this.#place = (this.#place + matches + this.total) % this.total;
  }

  /** Go to an entry's first match, unless the current one is in it. */
  enter(entry) {
    if (this.countIn(entry) && this.current.entry !== entry) {
      this.#place = this.#counts.get(entry).before;
    }
  }
}
