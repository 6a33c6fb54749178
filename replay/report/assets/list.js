// A listbox of any length: only the rows in sight exist. Its CSS gives their height, as --row.

const SPARE_ROWS = 8;

class List {
  #box;
  #rows = el("div", "rows");
  #draw;
  #onChoose;
  #items = [];
  #index = -1;

  /** `draw(item)` makes a row; `onChoose(item)` hears what the user chooses. */
  constructor(box, draw, onChoose) {
    [this.#box, this.#draw, this.#onChoose] = [box, draw, onChoose];
    box.role = "listbox";
    box.tabIndex = 0;
    box.append(this.#rows);
    box.addEventListener("scroll", () => this.#paint());
    box.addEventListener("keydown", (event) => this.#key(event));
    box.addEventListener("click", (event) => {
      const row = event.target.closest("[role=option]");
      if (row) this.#choose(row.ariaPosInSet - 1);
    });
    new ResizeObserver(() => this.#paint()).observe(box);
  }

  get #height() {
    return parseFloat(getComputedStyle(this.#box).getPropertyValue("--row"));
  }

  show(items, chosen) {
    this.#items = items;
    this.#rows.style.height = `calc(${items.length} * var(--row))`;
    this.#box.scrollTop = 0;
    this.select(chosen);
  }

  /** Mark an item, and bring it into sight. */
  select(item) {
    const [box, height] = [this.#box, this.#height];
    this.#index = this.#items.indexOf(item);
    const top = this.#index * height;
    const nearest = Math.min(top, Math.max(box.scrollTop, top + height - box.clientHeight));
    const isFar = Math.abs(nearest - box.scrollTop) > height;
    if (this.#index >= 0) box.scrollTop = isFar ? top - (box.clientHeight - height) / 2 : nearest;
    this.#paint();
  }

  /** Choose the item so many rows on, or the last one that there is. */
  step(rows) {
    if (this.#items.length) {
      this.#choose(Math.max(0, Math.min(this.#index + rows, this.#items.length - 1)));
    }
  }

  #choose(index) {
    this.select(this.#items[index]);
    this.#onChoose(this.#items[index]);
  }

  #key(event) {
    const page = Math.floor(this.#box.clientHeight / this.#height);
    const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Enter: 0 };
    const rows = { ...steps, Home: -Infinity, End: Infinity }[event.key];
    if (rows === undefined) return;
    event.preventDefault();
    this.step(rows);
  }

  #paint() {
    const [box, height] = [this.#box, this.#height];
    const first = Math.max(0, Math.floor(box.scrollTop / height) - SPARE_ROWS);
    const end = Math.ceil((box.scrollTop + box.clientHeight) / height) + SPARE_ROWS;
    const rows = this.#items.slice(first, end).map((item, offset) => {
      const [row, index] = [this.#draw(item), first + offset];
      row.style.top = `${index * height}px`;
      return Object.assign(row, {
        id: `${box.id}-${index}`,
        role: "option",
        ariaSelected: index === this.#index,
        ariaPosInSet: index + 1,
        ariaSetSize: this.#items.length,
      });
    });
    this.#rows.replaceChildren(...rows);
    box.setAttribute("aria-activedescendant", rows[this.#index - first]?.id ?? "");
  }
}
