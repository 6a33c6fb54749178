// A listbox of any length: only the rows in sight exist. Its CSS gives their height, as --row.

const SPARE_ROWS = 8;

class List {
  #box;
  #rows = el("div", "rows");
  #draw;
  #onChoose;
  #items = [];
  #index = -1;

  /** `draw(item)` makes a row; `onChoose(item, isStep)` hears what the user chooses. */
  constructor(box, draw, onChoose) {
    [this.#box, this.#draw, this.#onChoose] = [box, draw, onChoose];
    box.role = "listbox";
    box.tabIndex = 0;
    box.append(this.#rows);
    box.addEventListener("scroll", () => this.#paint());
    const page = () => Math.floor(box.clientHeight / this.#height);
    onSteps(box, "ArrowUp", "ArrowDown", page, (rows, isStep) =>
      this.#choose(this.#index + rows, isStep),
    );
    box.addEventListener("click", (event) => {
      const row = event.target.closest("[role=option]");
      if (row) this.#choose(row.ariaPosInSet - 1, false);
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

  #choose(index, isStep) {
    if (!this.#items.length) return;
    const item = this.#items[clamp(index, 0, this.#items.length - 1)];
    this.select(item);
    this.#onChoose(item, isStep);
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
