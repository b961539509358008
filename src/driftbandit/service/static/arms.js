// The table of arms: sorted, searched, and with an admin's buttons.

import { UNKNOWN, cell, digitsFor, element, make, number, own, percent, range, tag, whole } from "./text.js";

const PAGE = 20;
let sort, shown, rows, order;

export function resetArms() {
  [sort, shown, rows, order] = [null, PAGE, new Map(), null];
  element("search").value = "";
  element("arms").replaceChildren();
}

export const showMore = () => (shown += 10 * PAGE);

function columns({ arms, settings }) {
  const plain = (title, field, format) => ({ title, value: (arm) => arm[field], text: (arm) => format(arm[field]) });
  const metrics = [...new Set(arms.flatMap((arm) => Object.keys(arm.metrics)))].map((name) => ({
    title: name,
    id: `metric ${name}`,
    value: (arm) => own(arm.metrics, name),
    text: (arm) => number(own(arm.metrics, name)),
    bad: (arm) => arm.broken_guardrails.includes(name),
  }));
  const limits = (arm) => own(settings.shares, arm.name);
  const limited = {
    title: "Share limits",
    value: (arm) => limits(arm) && (limits(arm)[1] ?? 1),
    text: (arm) => (limits(arm) ? `${percent(limits(arm)[0] ?? 0)} to ${percent(limits(arm)[1] ?? 1)}` : "–"),
  };
  return [
    { title: "Arm", value: (arm) => arm.name, ascending: true },
    plain("Share", "share", percent),
    {
      title: "Estimate",
      value: (arm) => arm.estimate,
      text: (arm) => number(arm.estimate, digitsFor(arm.low, arm.high)),
      ascending: settings.minimize,
    },
    { title: "Interval", value: (arm) => arm.low, text: (arm) => (arm.low == null ? UNKNOWN : range(arm.low, arm.high)) },
    ...metrics,
    ...(arms.some(limits) ? [limited] : []),
    plain("Decisions", "decisions", whole),
    plain("No reward yet", "pending", whole),
  ].map((column) => ({ id: column.title, ...column }));
}

const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b, undefined, { numeric: true }) : a - b);

const matches = (arm) => arm.name.toLowerCase().includes(element("search").value.trim().toLowerCase());

export const chosenArms = (data) => sorted(data).filter(matches);

function sorted(data) {
  const arms = [...data.arms];
  // Many arms start with the busiest, now or in all, so that a former leader is charted too.
  const traffic = (arm) => Math.max(arm.share > 0.02 ? arm.share : 0, arm.decisions / (data.decisions || 1));
  if (!sort && data.arms.length > 8) return arms.sort((a, b) => traffic(b) - traffic(a));
  const value = columns(data).find((column) => column.id === sort?.id)?.value;
  if (!value) return arms;
  return arms.sort((first, second) => {
    const [a, b] = [value(first), value(second)];
    if (a == null || b == null) return (a == null) - (b == null);
    return (sort.ascending ? 1 : -1) * compare(a, b) || second.decisions - first.decisions;
  });
}

function showHeadings(all, redraw) {
  const headings = element("columns");
  const ids = JSON.stringify(all.map((column) => [column.id, column.ascending]));
  if (headings.dataset.ids !== ids) {
    headings.dataset.ids = ids;
    const heading = ({ id, title, ascending }) => {
      const onclick = () => {
        sort = { id, ascending: sort?.id === id ? !sort.ascending : Boolean(ascending) };
        order = null;
        redraw();
      };
      return make("th", { scope: "col" }, make("button", { onclick }, title));
    };
    headings.replaceChildren(...all.map(heading), make("th", { ariaLabel: "Actions" }));
  }
  all.forEach(({ id }, place) => {
    headings.children[place].ariaSort = sort?.id !== id ? null : sort.ascending ? "ascending" : "descending";
  });
}

function nameCell(arm, color, { baseline }) {
  const dot = make("i", {});
  dot.style.background = color ?? "transparent";
  const tags = [
    [arm.paused, "paused", "quiet"],
    [arm.name === baseline, "baseline", "quiet"],
    [arm.overdue, "not answering", "bad"],
    ...arm.broken_guardrails.map((metric) => [true, `breaks ${metric}`, "bad"]),
  ].filter(([applies]) => applies);
  return make("td", {}, dot, make("bdi", {}, arm.name), ...tags.map(([, text, className]) => tag(text, className)));
}

// A row and its buttons outlast an update, which would otherwise swallow a click or the focus.
function row(arm, all, color, settings, actions) {
  if (!rows.has(arm.name)) rows.set(arm.name, make("tr", {}, make("td", {}, make("button", {}), make("button", {}, "Limits"))));
  const node = rows.get(arm.name);
  const [pause, limits] = node.lastChild.children;
  const verb = arm.paused ? "Resume" : "Pause";
  if (pause.textContent !== verb) pause.textContent = verb;
  pause.onclick = ({ detail }) => detail > 1 || actions.pause(arm.name, !arm.paused); // a double click would undo it
  limits.onclick = () => actions.limit(arm.name);
  while (node.children.length > 1) node.firstChild.remove();
  const cells = all.slice(1).map((column) => cell(column.title, column.bad?.(arm) ? "bad" : "", column.text(arm)));
  node.prepend(nameCell(arm, color, settings), ...cells);
  return node;
}

// Rows keep their places until a heading is clicked. A new arm comes first, where it can be seen.
export function showArms(data, colors, actions) {
  order ??= new Map(sorted(data).map((arm, place) => [arm.name, place]));
  for (const { name } of data.arms) if (!order.has(name)) order.set(name, -order.size);
  const arms = data.arms.filter(matches).sort((a, b) => order.get(a.name) - order.get(b.name));
  const [all, body] = [columns(data), element("arms")];
  showHeadings(all, actions.redraw);
  const wanted = arms.slice(0, shown).map((arm) => row(arm, all, colors.get(arm.name), data.settings, actions));
  if (wanted.length !== body.children.length || wanted.some((node, place) => node !== body.children[place])) {
    body.replaceChildren(...wanted);
  }
  const partial = wanted.length < data.arms.length;
  element("listed").textContent = partial ? `Showing ${whole(wanted.length)} of ${whole(data.arms.length)} arms.` : "";
  element("more").hidden = wanted.length === arms.length;
}

// A field for each feature that a new arm needs.
export function showFeatures(kinds) {
  const [holder, signature] = [element("features"), JSON.stringify(kinds)];
  if (holder.dataset.kinds === signature) return;
  holder.dataset.kinds = signature;
  holder.replaceChildren(...Object.entries(kinds ?? {}).map(([name, kind]) => (Array.isArray(kind)
    ? make("select", { name, ariaLabel: name }, new Option(name, ""), ...kind.map((value) => new Option(value)))
    : make("input", { name, ariaLabel: name, placeholder: name, type: kind, step: "any" }))));
}

export function givenFeatures() {
  const fields = [...element("features").children].filter((field) => field.value !== "");
  const value = (field) => (field.type === "number" ? field.valueAsNumber : field.value);
  return fields.length ? Object.fromEntries(fields.map((field) => [field.name, value(field)])) : undefined;
}
