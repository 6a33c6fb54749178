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

const MOST_MARKS = 500;

/** The text, with what a search found in it marked. */
function marked(text, pattern) {
  const parts = pattern ? text.split(pattern) : [text];
  parts.push(parts.splice(2 * MOST_MARKS).join(""));
  return parts.map((part, i) =>
    i % 2 && i < parts.length - 1 ? el("mark", "", visible(part)) : visible(part),
  );
}

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|\{\}|\[\]|[{}[\],:]|\s+/g;
const DEEPEST_INDENT = 24;
const SHORT_JSON = 60;

/** Indent JSON without parsing it, which would round numbers and refuse a cut text. */
function indented(json) {
  if (json.length <= SHORT_JSON) return json;
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.max(0, Math.min(depth, DEEPEST_INDENT)))}`;
  return json.replace(JSON_TOKEN, (token) => {
    if (!token.trim()) return "";
    if (token === "{" || token === "[") depth += 1;
    if (token === "}" || token === "]") depth -= 1;
    if (token.length > 1 || token === '"') return token;
    if (token === ":") return ": ";
    return token === "}" || token === "]" ? line() + token : token + line();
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
