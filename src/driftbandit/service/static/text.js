// Numbers as text, and elements. Names reach the page only as text nodes.

const LOCALE = "en-US"; // that of the page, of Plotly and of the service's own sentences
export const UNKNOWN = "unknown";

export const element = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// On a narrow screen a cell shows its column's title.
export function cell(label, className, ...children) {
  const node = make("td", { className }, ...children);
  node.dataset.label = label;
  return node;
}

export const tag = (text, className) => make("small", { className: `tag ${className}` }, text);

export function say(id, message) {
  Object.assign(element(id), { textContent: message ?? "", hidden: !message });
}

// A name such as "constructor" must not find what every object inherits.
export const own = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : undefined);

export const sum = (values) => values.reduce((a, b) => a + b, 0);
export const whole = (value) => Math.round(value).toLocaleString(LOCALE);
export const percent = (value) => (value == null ? UNKNOWN : `${+(100 * value).toFixed(1)}%`);

export function number(value, digits = 3, signDisplay = "negative") {
  if (value == null) return UNKNOWN;
  const size = Math.abs(value);
  const notation = size >= 1e12 || (size > 0 && size < 1e-6) ? "scientific" : "standard";
  return value.toLocaleString(LOCALE, { maximumSignificantDigits: digits, notation, signDisplay }).replace("-", "−");
}

export const signed = (value, digits = 3) => number(value, digits, "exceptZero");

// The fewest digits, from so many, that tell two values apart.
export const digitsFor = (a, b, least = 3) =>
  [2, 3, 4, 5, 6, 8, 10].find((digits) => digits >= least && number(a, digits) !== number(b, digits)) ?? least;

export function range(low, high, format = number, least = 3) {
  if (low == null || high == null) return "too early to tell";
  return [low, high].map((end) => format(end, digitsFor(low, high, least))).join(" to ");
}

export function moment(seconds) {
  const date = new Date(1000 * seconds);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(LOCALE, { hourCycle: "h23", timeStyle: today ? "medium" : "short", dateStyle: today ? undefined : "medium" });
}
