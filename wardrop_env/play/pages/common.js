// What both pages need. Text only ever enters a page as a text node.

export const $ = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
export const brief = (x) => x.toLocaleString("en", { maximumSignificantDigits: 4 });

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const tableRow = (cells, tag = "td") =>
  html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));

// A screen reader announces every write to a live region, so write only changes.
export function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

export function complain(message) {
  setText("problem", message);
  $("problem").hidden = !message;
}

// Repeats a request until the server answers, which is safe: none has an effect twice.
export async function ask(path, token, body) {
  const options = { headers: { Authorization: `Bearer ${token}` } };
  if (body) {
    Object.assign(options, { method: "POST", body: JSON.stringify(body) });
    options.headers["Content-Type"] = "application/json";
  }
  for (let failed = false; ; failed = true) {
    const response = await fetch(path, options).catch(() => null);
    const content = await response?.blob().catch(() => null);
    if (content && response.status < 500) {
      if (failed) complain("");
      if (!response.ok) throw new Error(JSON.parse(await content.text()).detail);
      return path.endsWith(".csv") ? content : JSON.parse(await content.text());
    }
    complain("The server does not answer. Trying again…");
    await sleep(1000);
  }
}

let deadline = null;

function tick() {
  const left = Math.max(0, Math.ceil((deadline - performance.now()) / 1000));
  setText("clock", deadline === null ? "" : `${left} s left`);
}

setInterval(tick, 200);

export function showClock(state, whileRunning = "") {
  const round = `Round ${state.round} of ${state.rounds}`;
  const words = {
    lobby: "Waiting for the start",
    running: round + whileRunning,
    paused: `${round}: paused`,
    finished: "The game is over",
  };
  setText("status", words[state.phase]);
  deadline = state.seconds_left === null ? null : performance.now() + 1000 * state.seconds_left;
  tick();
}
