// Traffic and estimates over time, drawn by Plotly.

import { element, sum } from "./text.js";

const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6bb1", "#8c613c"];
const OTHERS = "#a6a6a6";
const LEGEND_LETTERS = 24;
// By the milliseconds between labels.
const TIME_FORMATS = [[999, "%M:%S.%L"], [59_999, "%H:%M:%S"], [86_399_999, "%H:%M<br>%b %-d"], [null, "%b %-d<br>%Y"]]
  .map(([longest, value]) => ({ dtickrange: [null, longest], value }));
const LABEL_PIXELS = 85;
let colors = new Map();

// Gives each of the first few arms a colour. An arm keeps its colour while it stays among them.
export function assignColors(arms) {
  const names = arms.slice(0, PALETTE.length).map((arm) => arm.name);
  colors = new Map([...colors].filter(([name]) => names.includes(name)));
  const free = PALETTE.filter((color) => ![...colors.values()].includes(color));
  for (const name of names) if (!colors.has(name)) colors.set(name, free.shift());
  return colors;
}

export function clearCharts() {
  colors = new Map();
  for (const id of ["shares", "estimates"]) window.Plotly?.purge(element(id));
}

// Plotly reads some HTML in a name.
function label(name) {
  const letters = [...name];
  const short = letters.length > LEGEND_LETTERS ? `${letters.slice(0, 12).join("")}…${letters.slice(-11).join("")}` : name;
  return short.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

// Plotly knows no time zones, so it gets the local time as text.
function localTime(seconds) {
  const offset = 60_000 * new Date(1000 * seconds).getTimezoneOffset();
  return new Date(1000 * seconds - offset).toISOString().slice(0, -1);
}

function plot(id, traces, yaxis, { bars, changes }) {
  const ink = getComputedStyle(element("status")).color;
  const dark = matchMedia("(prefers-color-scheme: dark)").matches;
  const grid = { gridcolor: "rgba(136,136,136,0.25)", zeroline: false, automargin: true };
  const marked = changes.filter((c) => c.kind === "mean" && c.time >= bars[0]?.[0] && colors.has(c.arm));
  const waiting = !bars.length;
  const layout = {
    uirevision: "kept", // zoom and hidden lines outlast an update
    margin: { l: 40, r: 8, t: 6, b: 24 },
    font: { family: "system-ui, sans-serif", color: ink },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    hovermode: "x unified",
    hoverdistance: -1, // the nearest point, however few there are
    hoverlabel: { bgcolor: dark ? "#222" : "#fff", namelength: -1 },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger scrolls the page
    showlegend: true,
    legend: { orientation: "h", font: { size: 11 }, traceorder: "normal", x: 0, y: 1.02, yanchor: "bottom" },
    barmode: "stack",
    bargap: 0,
    xaxis: {
      ...grid, type: "date", visible: !waiting, tickangle: 0, tickformatstops: TIME_FORMATS,
      nticks: Math.max(Math.floor(element(id).clientWidth / LABEL_PIXELS), 2), hoverformat: "%b %-d, %H:%M:%S",
    },
    yaxis: { ...grid, ...yaxis, visible: !waiting },
    annotations: waiting ? [{ text: "Waiting for traffic", showarrow: false, xref: "paper", yref: "paper" }] : [],
    shapes: marked.map(({ time }) => ({
      type: "line", x0: localTime(time), x1: localTime(time), yref: "paper", y0: 0, y1: 1,
      line: { color: ink, width: 1, dash: "dot" },
    })),
  };
  const config = { responsive: true, displayModeBar: false };
  Plotly.react(element(id), waiting ? [] : traces, layout, config);
}

export function drawCharts(data, chosen) {
  const { bars } = data;
  const middles = bars.map(([start, end]) => localTime((start + end) / 2));
  const drawn = chosen.filter((arm) => colors.has(arm.name));
  const rest = data.arms.filter((arm) => !colors.has(arm.name));
  const traffic = (arms) => bars.map((_, bar) => sum(arms.map((arm) => arm.traffic[bar] ?? 0)));
  const totals = traffic(data.arms);
  const uid = (color) => `line${color.slice(1)}`;
  const share = (name, color, arms) => ({
    name, uid: uid(color), type: "bar", x: middles, y: traffic(arms).map((count, bar) => count / totals[bar] || 0),
    width: bars.map(([start, end]) => 1000 * (end - start)), marker: { color, line: { width: 0 } },
  });
  const shares = drawn.map((arm) => share(label(arm.name), colors.get(arm.name), [arm]));
  if (rest.length) shares.push(share(`${rest.length} ${rest.length > 1 ? "others" : "other"}`, OTHERS, rest));
  plot("shares", shares, { range: [0, 1], tickformat: ".0%", hoverformat: ".1%" }, data);
  // A line spans the bars that touch, and breaks where there was no traffic.
  const points = bars.flatMap(([start, end], bar) => [
    ...(start === bars[bar - 1]?.[1] ? [] : [[localTime(start), -1], [localTime(start), bar]]),
    [localTime(end), bar],
  ]);
  const lines = drawn.map(({ name, estimates }) => ({
    name: label(name), uid: uid(colors.get(name)), mode: "lines", line: { color: colors.get(name) },
    x: points.map(([time]) => time), y: points.map(([, bar]) => estimates[bar] ?? null),
  }));
  plot("estimates", lines, { hoverformat: ".4~r" }, data);
}
