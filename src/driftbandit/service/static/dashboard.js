// Polls the service for the bandit named in the address, and sends an admin's changes.

import { Unauthorized, banditPath, call, forgetToken, hasToken, setToken, token } from "./api.js";
import { chosenArms, givenFeatures, resetArms, showArms, showFeatures, showMore } from "./arms.js";
import { assignColors, clearCharts, drawCharts } from "./charts.js";
import { showSegments, showSummary } from "./results.js";
import { element, moment, own, say } from "./text.js";

const POLL_SECONDS = 2;
const SLOW_SECONDS = 4; // after which the page says that there is no answer
const LIST_SECONDS = 20; // a long list of bandits, and the segments' results, are fetched less often
const UNSURE = "The service did not answer, so the change may have been applied.";
const now = () => Date.now() / 1000;

let data = null; // always of the chosen bandit and segment
let [bandits, listedAt, updatedAt] = [[], 0, 0];
let [bySegment, segmentsAt] = [[], 0];
let [latestRequest, timer] = [0, undefined];

const chosen = (name) => new URLSearchParams(location.hash.slice(1)).get(name);
const address = (choice) => `#${new URLSearchParams(choice)}`;

function fillMenu(menu, options, value) {
  const signature = JSON.stringify(options);
  if (menu.dataset.options !== signature) {
    menu.dataset.options = signature;
    const fragment = document.createDocumentFragment();
    for (const option of options) fragment.append(new Option(...option));
    menu.replaceChildren(fragment);
  }
  if (menu.value !== value) menu.value = value;
}

function redraw() {
  if (!data) return;
  const arms = chosenArms(data);
  const colors = assignColors(arms);
  const top = () => element("arms").getBoundingClientRect().top;
  const pointedAt = element("arms").matches(":hover") && top();
  element("view").hidden = false;
  showSummary(data);
  showSegments(bySegment, data, (segment) => address({ bandit: chosen("bandit"), segment }));
  showArms(data, colors, { redraw, pause, limit });
  showFeatures(data.settings.arm_feature_kinds);
  drawCharts(data, arms);
  if (pointedAt) scrollBy(0, top() - pointedAt); // news above must not move a button from under the pointer
}

function showSegmentMenu(segments) {
  fillMenu(element("segment"), [["All segments", ""], ...segments.map((each) => [each, each])], chosen("segment") ?? "");
  element("segment").hidden = !segments.length && chosen("segment") == null;
}

function showFault(message) {
  const age = data ? ` These figures are from ${moment(updatedAt)}.` : "";
  say("fault", message && message + age);
  element("view").classList.toggle("stale", Boolean(message));
}

function clear() {
  [data, bySegment, segmentsAt, document.title] = [null, [], 0, "driftbandit"];
  element("view").hidden = true;
  element("status").textContent = "";
  for (const id of ["problems", "comparison", "earned", "counts", "changes"]) element(id).replaceChildren();
  element("limits").close();
  say("refusal", null);
  resetArms();
  clearCharts();
}

function command(secret) {
  const header = hasToken() ? ` -H 'Authorization: Bearer ${secret}'` : "";
  return `curl -X PUT ${new URL("bandits/banner", location)}${header} -H 'Content-Type: application/json' -d '{"arms": ["red", "blue"]}'`;
}

async function load(current) {
  if (bandits.length < 200 || now() > listedAt + LIST_SECONDS) {
    [{ bandits }, listedAt] = [await call("bandits"), now()];
  }
  if (chosen("bandit") == null && bandits.length) history.replaceState(null, "", address({ bandit: bandits[0] }));
  const [name, segment] = [chosen("bandit"), chosen("segment")];
  fillMenu(element("bandit"), bandits.map((each) => [each, each]), name);
  element("bandit").hidden = !bandits.length;
  element("empty").hidden = bandits.length > 0;
  element("command").textContent = command("ADMIN_TOKEN"); // the token is copied, but never shown
  element("login").hidden = true;
  element("logout").hidden = !hasToken();
  if (name == null || !bandits.length) return null;
  const [path, query] = [banditPath(name), segment == null ? "" : `?${new URLSearchParams({ segment })}`];
  const loaded = await call(`${path}/dashboard${query}`).catch(async (error) => {
    if (segment != null && error.status === 422) showSegmentMenu((await call(`${path}/segments`)).segments);
    throw error;
  });
  if (segment == null && loaded.segments.length && now() > segmentsAt + LIST_SECONDS) {
    const results = await call(`${path}/dashboard/segments`);
    if (current()) [bySegment, segmentsAt] = [results, now()];
  }
  return loaded;
}

// The link that the service prints signs in. Its token must not stay in an address that may be shared.
function takeToken() {
  const choice = new URLSearchParams(location.hash.slice(1));
  const token = choice.get("token");
  if (token == null) return;
  choice.delete("token");
  history.replaceState(null, "", address(choice));
  setToken(token);
}

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  const current = () => request === latestRequest; // an answer to an earlier choice is dropped
  const slow = setTimeout(() => current() && showFault("The service is not answering."), 1000 * SLOW_SECONDS);
  try {
    takeToken();
    const loaded = await load(current);
    if (!current()) return;
    if (!loaded) clear();
    [data, updatedAt] = [loaded, now()];
    showSegmentMenu(data?.segments ?? []);
    if (element("refusal").textContent === UNSURE) say("refusal", null); // the table now tells
    element("status").textContent = `Updated at ${moment(updatedAt)}`;
    if (data) document.title = `${chosen("bandit")} · driftbandit`;
    showFault(null);
    redraw();
  } catch (error) {
    if (!current()) return;
    if (error instanceof Unauthorized) return askForToken(error.message);
    if (error.status === 404) clear();
    showFault(error.message);
  } finally {
    clearTimeout(slow);
  }
  timer = setTimeout(() => document.hidden || refresh(), 1000 * POLL_SECONDS);
}

function askForToken(message) {
  forgetToken();
  clear();
  [bandits, listedAt] = [[], 0];
  for (const id of ["bandit", "segment", "logout", "empty"]) element(id).hidden = true;
  element("login").hidden = false;
  showFault(message);
}

// Sends a change to the chosen bandit, and tells whether it was made. A refusal is shown in `notice`.
async function change(notice, send, reworded = (message) => message) {
  say(notice, null);
  try {
    await send(banditPath(chosen("bandit")));
    return true;
  } catch (error) {
    const isUnsure = error.status === 0 || error.status >= 500;
    say(notice, isUnsure ? UNSURE : reworded(error.message) || "This needs the admin token.");
    return false;
  } finally {
    refresh();
  }
}

function pause(arm, paused) {
  change("refusal", (path) => call(`${path}/dashboard/arms`, "PATCH", { arm, paused }));
}

// The service speaks of shares as fractions. A number within quotes is part of a name.
const inPercent = (message) =>
  message.replace(/'(?:\\.|[^'])*'|"(?:\\.|[^"])*"|(\d+(?:\.\d+)?(?:e-\d+)?)/g, (text, share) => (share ? `${+(100 * share).toPrecision(6)}%` : text));

function limit(arm) {
  const fields = [element("least"), element("greatest")];
  const ends = own(data.settings.shares, arm) ?? [null, null];
  fields.forEach((field, end) => (field.value = ends[end] == null ? "" : +(100 * ends[end]).toPrecision(12)));
  element("limits-title").textContent = `Share of traffic for ${arm}`;
  say("limits-refusal", null);
  element("limits-form").onsubmit = async (event) => {
    event.preventDefault();
    const wanted = fields.map((field) => (field.value === "" ? null : +(field.value / 100).toPrecision(12)));
    if (wanted[1] != null && wanted[0] > wanted[1]) return say("limits-refusal", "The least share is above the greatest.");
    const saved = await change("limits-refusal", async (path) => {
      // Read again, since the others' limits may have changed while the form was open.
      const shares = new Map(Object.entries((await call(path)).settings.shares ?? {}));
      if (wanted.every((end) => end == null)) shares.delete(arm);
      else shares.set(arm, wanted);
      await call(path, "PATCH", { shares: shares.size ? Object.fromEntries(shares) : null });
    }, inPercent);
    if (saved) element("limits").close();
  };
  element("limits").showModal();
}

element("limits-cancel").onclick = () => element("limits").close();
element("add").onsubmit = async (event) => {
  event.preventDefault();
  const body = { arm: element("new-arm").value.trim(), arm_features: givenFeatures() };
  if (!body.arm) return element("new-arm").focus();
  element("add-button").disabled = true;
  if (await change("refusal", (path) => call(`${path}/arms`, "POST", body))) {
    element("add").reset();
    element("search").value = "";
  }
  element("add-button").disabled = false;
};
element("refusal").onclick = () => say("refusal", null);
element("copy").hidden = !navigator.clipboard;
element("copy").onclick = () => navigator.clipboard.writeText(command(token()));
element("login").onsubmit = (event) => {
  event.preventDefault();
  try {
    setToken(element("token").value.trim());
    showFault(null);
    refresh();
  } catch (error) {
    showFault(error.message);
  }
  element("login").reset();
};
element("logout").onclick = () => {
  forgetToken();
  refresh();
};
element("search").oninput = redraw;
element("more").onclick = () => {
  showMore();
  redraw();
};
element("bandit").onchange = ({ target }) => {
  element("segment").hidden = true;
  location.hash = address({ bandit: target.value });
};
element("segment").onchange = ({ target }) => {
  location.hash = address({ bandit: chosen("bandit"), ...(target.value && { segment: target.value }) });
};
window.onhashchange = () => {
  clear();
  refresh();
};
document.onvisibilitychange = () => document.hidden || !element("login").hidden || refresh();

resetArms();
refresh();
