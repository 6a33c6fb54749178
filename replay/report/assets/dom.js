// Elements and formats. Recorded text reaches the page through text nodes alone.

const byId = (id) => document.getElementById(id);

/** An element. Children are nodes or strings; those that are false or null are left out. */
function el(tag, classes, ...children) {
  const node = document.createElement(tag);
  if (classes) node.className = classes;
  node.append(...children.filter(Boolean));
  return node;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Controls, bidi overrides and half surrogates would hide text or reorder it.
const INVISIBLE = /(?![\t\n]|\r\n)[\p{Cc}\p{Cs}\p{Bidi_Control}]/gu;

function visible(text) {
  return text.replace(
    INVISIBLE,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** A name, or anything else that must fit one line. */
const brief = (text) => visible(text.slice(0, 300));

const badge = (kind, text = kind) => el("span", `badge ${kind}`, text);

const MOST_MARKS = 500;

/** The text in parts, of which every second is a match. */
function splitAtMatches(text, pattern) {
  const parts = text.split(pattern);
  parts.push(parts.splice(Math.min(2 * MOST_MARKS, parts.length - 1)).join(""));
  return parts;
}

/** The text, with what a search found in it marked. */
function marked(text, pattern) {
  const parts = pattern ? splitAtMatches(text, pattern) : [text];
  return parts.map((part, i) => (i % 2 ? el("mark", "", part) : part));
}

/** Listen for the keys that move through a series. `move(steps, isStep)` gets 0 for Enter. */
function onSteps(box, back, forward, page, move) {
  box.addEventListener("keydown", (event) => {
    const near = { [back]: -1, [forward]: 1, PageUp: -page(), PageDown: page(), Enter: 0 };
    const steps = { ...near, Home: -Infinity, End: Infinity }[event.key];
    if (steps === undefined || event.altKey || event.metaKey) return; // those go Back
    event.preventDefault();
    move(steps, event.key !== "Enter");
  });
}

const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|\{\}|\[\]|[{}[\],:]|\s+/g;
const ESCAPE = /\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g;
const DEEPEST_INDENT = 24;
const SHORT_JSON = 60;

/** A JSON string's own characters. One that holds JSON in turn is unescaped again. */
function unescaped(string) {
  const once = (text) => text.replace(ESCAPE, (escape) => JSON.parse(`"${escape}"`));
  const text = once(string);
  return /^"[[{][\s[{]*"/.test(text) && /[\]}]"$/.test(text) ? once(text) : text;
}

/** JSON for reading. It is not parsed, which would round numbers and refuse a cut text. */
function readable(json) {
  let depth = 0;
  const line = () =>
    json.length > SHORT_JSON ? `\n${"  ".repeat(clamp(depth, 0, DEEPEST_INDENT))}` : "";
  return json.replace(JSON_TOKEN, (token) => {
    if (token.startsWith('"')) return unescaped(token);
    if (token === ":") return ": ";
    if (token === ",") return `,${line() || " "}`;
    if (token === "{" || token === "[") {
      depth += 1;
      return token + line();
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return line() + token;
    }
    return token.trim();
  });
}

const number = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const moment = (ms) => `${new Date(ms).toISOString().slice(0, 19).replace("T", " ")} UTC`;
const dayAndTime = new Intl.DateTimeFormat("en", {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
  timeZone: "UTC",
}).format;

function duration(ms) {
  if (ms < 999.5) return `${ms.toFixed(ms < 9.95 ? 1 : 0)} ms`;
  return `${(ms / 1000).toFixed(1)} s`;
}

function elapsed(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}
