// The chart of tokens call by call, with a band behind each loop.

const MARGIN = { top: 10, right: 26, bottom: 24, left: 46 };

/** Round numbers from 0, about `count` of them, of which the last is `most` or more. */
function ticks(most, count) {
  const rough = Math.max(1, most / count);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => unit * factor >= rough);
  return Array.from({ length: Math.max(1, Math.ceil(most / step)) + 1 }, (_, i) => i * step);
}

class Chart {
  #box;
  #legend;
  #cursor = svg("g", { class: "cursor" });
  #run;
  #lines;
  #chosen;
  #x;
  #y;

  /** `onChoose(call, isStep)` hears of a click on a call, or of a key that moves to it. */
  constructor(box, legend, onChoose) {
    [this.#box, this.#legend] = [box, legend];
    box.addEventListener("pointermove", (event) => this.#point(this.#callAt(event)));
    box.addEventListener("pointerleave", () => this.#point());
    const choose = (call, isStep) => call && onChoose(call, isStep);
    box.addEventListener("click", (event) => choose(this.#callAt(event), false));
    const tenth = () => Math.ceil(this.#run.calls.length / 10);
    onSteps(box, "ArrowLeft", "ArrowRight", tenth, (calls, isStep) =>
      choose(this.#nearestCall((this.#chosen?.call ?? -1) + calls), isStep),
    );
    new ResizeObserver(() => this.#run && this.#paint()).observe(box);
  }

  show(run) {
    const { withNotes, without } = curves(run);
    const isSupposed = Boolean(run.whatIf);
    const hasTwo = isSupposed || run.calls.some((call) => call.outcome === "noted");
    const lines = [
      { name: "Without notes", kind: "without", values: without, isRecorded: isSupposed },
      { name: "With notes", kind: "with", values: withNotes, isRecorded: !isSupposed },
    ];
    for (const line of lines) {
      line.name += line.isRecorded ? " (recorded)" : " (what-if)";
      line.classes = line.isRecorded ? line.kind : `${line.kind} supposed`;
    }
    this.#lines = hasTwo ? lines : [{ ...lines[1], name: "As recorded" }];
    [this.#run, this.#chosen] = [run, undefined];
    this.#box.ariaValueMax = run.calls.length;
    this.#paint();
  }

  select(entry) {
    this.#chosen = entry;
    this.#point();
  }

  #nearestCall(index) {
    return this.#run.calls[clamp(index, 0, this.#run.calls.length - 1)];
  }

  #callAt(event) {
    const left = event.clientX - this.#box.getBoundingClientRect().left;
    const after = Math.round((left - this.#x(0)) / (this.#x(1) - this.#x(0)));
    return this.#nearestCall(after - 1);
  }

  #paint() {
    const { width, height } = this.#box.getBoundingClientRect();
    const count = Math.max(1, this.#run.calls.length);
    const levels = ticks(Math.max(...this.#lines.map(({ values }) => values.at(-1))), 4);
    const [across, up] = [width - MARGIN.left - MARGIN.right, height - MARGIN.top - MARGIN.bottom];
    const x = (this.#x = (calls) => MARGIN.left + (across * calls) / count);
    const y = (this.#y = (size) => MARGIN.top + up * (1 - size / levels.at(-1)));

    // The curves never fall, so one point a pixel loses nothing.
    const stride = Math.ceil(count / Math.max(1, across));
    const points = (values) =>
      values.flatMap((size, i) => (i % stride && i < count ? [] : [`${x(i)},${y(size)}`]));
    const [upper, lower] = [this.#lines[0], this.#lines.at(-1)].map(({ values }) => points(values));
    const bands = this.#run.loops.map(({ calls }) => {
      const [from, to] = [x(calls[0]), x(calls.at(-1) + 1)];
      return `M${from},${MARGIN.top}H${to}v${up}H${from}z`;
    });
    const numbers = ticks(count, Math.max(2, across / 70)).filter((calls) => calls <= count);

    this.#box.replaceChildren(
      svg("path", { class: "band", d: bands.join("") }),
      ...levels.flatMap((size) => [
        svg("path", { class: "grid", d: `M${x(0)},${y(size)}H${x(count)}` }),
        svg("text", { class: "level", x: x(0) - 8, y: y(size) + 4 }, compact(size)),
      ]),
      ...numbers.map((calls) => svg("text", { x: x(calls), y: height - 6 }, number(calls))),
      svg("polygon", { class: "saved", points: [...upper, ...lower.reverse()].join(" ") }),
      ...this.#lines.map(({ classes, values }) =>
        svg("polyline", { class: `line ${classes}`, points: points(values).join(" ") }),
      ),
      this.#cursor,
    );
    this.#point();
  }

  /** The legend reads off the call under the pointer, else the chosen one, else the run's end. */
  #point(hovered) {
    const call = (hovered ?? this.#chosen)?.call;
    const read = call === undefined ? this.#run.calls.length : call + 1;
    this.#legend.replaceChildren(
      el("span", "quiet", `After call ${number(read)}`),
      ...this.#lines.map(({ name, classes, values }) =>
        el("span", `key ${classes}`, `${name} `, el("b", "", number(values[read]))),
      ),
    );
    this.#box.ariaValueNow = read;
    this.#box.ariaValueText = Array.from(this.#legend.children, (key) => key.textContent).join(
      ", ",
    );
    if (call === undefined) return this.#cursor.replaceChildren();
    const cx = this.#x(call + 1);
    this.#cursor.replaceChildren(
      svg("path", { d: `M${cx},${MARGIN.top}V${this.#y(0)}` }),
      ...this.#lines.map(({ kind, values }) =>
        svg("circle", { class: kind, cx, cy: this.#y(values[call + 1]), r: 4 }),
      ),
    );
  }
}
