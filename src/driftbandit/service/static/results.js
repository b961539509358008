// What a manager asks: is anything broken, which arm leads and by how much, and what has it earned?

import { UNKNOWN, cell, digitsFor, element, make, moment, number, own, percent, range, signed, sum, tag, whole } from "./text.js";

const MOST_ARMS = 8;
const HEADLINES = {
  changed: "The lead has changed",
  recurs: "The best arm comes and goes",
  segments: "The best arm differs by segment",
  contexts: "The best arm depends on the context",
  apart: "The arms cannot be compared",
  mismatch: "No result can be trusted",
};

const note = (text) => make("small", { className: "note" }, text);
const tile = (title, ...value) => make("div", {}, make("dt", {}, title), make("dd", {}, ...value));
const chance = (value) => (value > 0.99 ? "over 99%" : value < 0.01 ? "under 1%" : `${Math.round(100 * value)}%`);
const relative = (value, base) => (base > 0 && value != null ? ` (${signed((100 * value) / base, 2)}%)` : "");
const unit = ({ sticky_for }) => (sticky_for ? "user" : "decision");
const quantity = ({ minimize, objective }) =>
  minimize ? "cost" : objective && Object.values(objective).join() === "1" ? Object.keys(objective)[0] : "reward";

// `way` is 1 if more is better, -1 if less is, and 0 if nothing says so.
const tone = ({ low, high }, way) => ["bad", "", "good"][1 + way * (low > 0 ? 1 : high < 0 ? -1 : 0)];

function wayOf(metric, { minimize, objective, guardrails }) {
  const [least, greatest] = own(guardrails, metric) ?? [];
  return Math.sign(own(objective, metric) ?? 0) * (minimize ? -1 : 1) || (least != null) - (greatest != null);
}

function difference(value, interval, way, base) {
  if (value == null) return [UNKNOWN];
  const text = signed(value, digitsFor(interval.low, interval.high)) + relative(value, base);
  return [make("span", { className: tone(interval, way) }, text), note(range(interval.low, interval.high, signed, 2))];
}

function fillTable(id, titles, rows) {
  const headings = make("tr", {}, ...titles.map((title) => make("th", { scope: "col" }, title)));
  const row = ([name, ...rest]) =>
    make("tr", {}, make("td", {}, ...name), ...rest.map((parts, place) => cell(titles[place + 1], "", ...parts)));
  element(id).replaceChildren(make("thead", {}, headings), make("tbody", {}, ...rows.map(row)));
}

// The best so far may be no likelier to be the best than the rest together.
const isLikely = (result) => result?.chance_best >= 0.5;

function headline({ winner, leader, status }, result) {
  if (winner != null) return `Ship ${winner}`;
  return HEADLINES[status] ?? (leader == null ? "No result yet" : isLikely(result) ? `${leader} leads so far` : "Too close to call");
}

function showResults({ arms, results, settings }) {
  const { leader, winner, baseline } = results;
  const rank = ({ name, result }) => 2 * (name === leader) + result.chance_best;
  const all = arms.filter((arm) => arm.result).sort((a, b) => rank(b) - rank(a));
  const shown = all.filter(({ name }, place) => place < MOST_ARMS || name === baseline);
  const base = all.find(({ name }) => name === baseline)?.result.mean;
  const metrics = Object.keys(all[0]?.result.metrics ?? {}).filter((metric) => metric !== quantity(settings));
  const rows = shown.map(({ name, result, broken_guardrails }) => [
    [
      make("bdi", {}, name),
      ...(name === leader ? [tag(winner == null ? "leads" : "winner", winner == null ? "quiet" : "good")] : []),
      ...(broken_guardrails.length ? [tag("breaks a guardrail", "bad")] : []),
    ],
    [result.trials ? chance(result.chance_best) : UNKNOWN],
    [number(result.mean)],
    name === baseline ? [note("baseline")] : difference(result.difference, result, settings.minimize ? -1 : 1, base),
    ...metrics.map((metric) => {
      const interval = result.metrics[metric];
      return name === baseline ? [note("baseline")] : difference(interval.value, interval, wayOf(metric, settings));
    }),
    [whole(result.trials)],
  ]);
  const against = [quantity(settings), ...metrics].map((metric) => `${metric} vs baseline`);
  fillTable("comparison", ["Arm", "Chance of being best", `Mean ${quantity(settings)}`, ...against, settings.sticky_for ? "Users" : "Trials"], rows);
  element("comparison").hidden = leader == null;
  element("headline").textContent = headline(results, all[0]?.result);
  const start = `${element("headline").textContent}: `; // which the text may repeat
  const text = results.text.startsWith(start) ? results.text.slice(start.length) : null;
  element("verdict").textContent = text?.match(/^(it|no outcomes) /) ? text[0].toUpperCase() + text.slice(1) : results.text;
  const rest = all.length - shown.length;
  element("comparison-note").textContent = leader == null ? "" :
    `Over the whole test. The ranges are 95% intervals, which hold however often you look.${rest ? ` ${whole(rest)} more arms are below.` : ""}`;
}

const reversed = ({ difference, low, high }) => ({ difference: difference && -difference, low: high && -high, high: low && -low });

export function showSegments(segments, { segments: all, settings }, address) {
  const rows = segments.map(([name, { leader, winner, baseline, arms }]) => {
    const result = own(arms, leader);
    const link = [make("a", { href: address(name) }, name)];
    if (!isLikely(result)) return [link, [result ? "too close to call" : UNKNOWN], ["–"], ["–"], ["–"]];
    const others = Object.keys(arms).filter((arm) => arm !== baseline);
    const [rival = baseline] = leader === baseline ? others.sort((a, b) => arms[b].chance_best - arms[a].chance_best) : [];
    const gap = leader === baseline ? reversed(arms[rival]) : result;
    const lead = difference(gap.difference, gap, settings.minimize ? -1 : 1, arms[rival].mean);
    return [link, [make("bdi", {}, leader), ...(winner == null ? [] : [tag("winner", "good")])], [chance(result.chance_best)], [make("bdi", {}, rival)], lead];
  });
  const title = rows.length < all.length ? `Segment (the first ${rows.length} of ${whole(all.length)})` : "Segment";
  fillTable("by-segment", [title, "Leader", "Chance of being best", "Against", "Difference"], rows);
  element("by-segment").parentNode.hidden = !rows.length;
}

function showEarnings({ arms, results, lift, settings }) {
  const [{ gain }, way] = [results, settings.minimize ? -1 : 1];
  const total = sum(arms.map((arm) => arm.total));
  const amount = (interval, base, meaning) => (interval.low == null || interval.high == null
    ? [note("too early to tell")]
    : [...difference(interval.value, interval, 1, base), note(tone(interval, 1) ? meaning : `${meaning}; not yet clear`)]);
  const verb = settings.minimize ? "Saved" : "Earned";
  const tiles = [
    tile(`${verb} beyond an even split`, ...amount(gain, total - way * gain.value, `${quantity(settings)} in all`)),
    tile(`Total ${quantity(settings)}`, Math.abs(total) > 100 && Math.abs(total) < 1e12 ? whole(total) : number(total)),
  ];
  if (lift) {
    const held = arms.filter(({ name, result }) => result?.mean != null && (settings.baseline ?? name) === name);
    const base = held.length ? sum(held.map((arm) => arm.result.mean)) / held.length : null;
    const meaning = `${quantity(settings)} for each ${unit(settings)}, where the holdout has about ${number(base)}`;
    tiles.splice(1, 0, tile(`${verb} beyond the holdout`, ...amount(lift, base, meaning)));
  }
  element("earned").replaceChildren(...tiles);
}

function goal({ settings: { policy, goal, minimize, objective, guardrails, holdout, baseline }, default_reward }) {
  const terms = Object.entries(objective ?? {}).map(([name, weight]) =>
    `${weight < 0 ? "−" : "+"} ${Math.abs(weight) === 1 ? "" : `${Math.abs(weight)} × `}${name}`);
  const what = terms.join(" ").replace(/^\+ /, "") || (minimize ? "the cost" : "the reward");
  const limits = Object.entries(guardrails ?? {}).map(([name, [least, greatest]]) =>
    [name, least != null && `at least ${least}`, greatest != null && `at most ${greatest}`].filter(Boolean).join(" "));
  return [
    minimize ? `Minimises ${what}: lower is better.` : `Maximises ${what}.`,
    goal === "decide" ? "Aims to name a winner soon." : "",
    limits.length ? `Guardrails: ${limits.join("; ")}.` : "",
    default_reward == null ? "" : `A decision without a reward counts as ${typeof default_reward === "number" ? number(default_reward) : "the default metrics"}.`,
    holdout ? `Holds out ${percent(holdout)} on ${baseline ?? "an even split"}.` : "",
    `The policy is ${policy}.`,
  ].join(" ");
}

function fillList(id, items, empty) {
  element(id).replaceChildren(...(items.length ? items : [make("li", { className: "quiet" }, empty)]));
}

export function showSummary(data) {
  element("problems").className = data.problems.length ? "banner" : "";
  fillList("problems", data.problems.map((text) => make("li", {}, text)), "Nothing is known to be broken.");
  showResults(data);
  showEarnings(data);
  const rare = { expired: data.expired, "too late": data.refused, cancelled: data.cancelled, "awaiting a decision": data.waiting, "never matched": data.unmatched };
  const counts = [["decisions", data.decisions], ["rewards", data.rewards], ["no reward yet", data.pending], ...Object.entries(rare).filter(([, count]) => count)];
  element("counts").replaceChildren(...counts.map(([title, count]) => tile(title, whole(count))));
  element("goal").textContent = goal(data);
  element("estimates-title").textContent = `Estimated ${quantity(data.settings)}${data.settings.minimize ? " (lower is better)" : ""}`;
  const changes = data.changes.map(({ time, text, tone }) => make("li", { className: tone }, `${moment(time)}: ${text}`));
  fillList("changes", changes.reverse(), "None so far.");
}
