import { $, ask, brief, complain, html, setText, showClock, svg, tableRow } from "./common.js";

const COLOURS = ["#0072b2", "#d55e00", "#007a5a", "#b0569a", "#9a7400", "#5b4bb7", "#20808d", "#7a4a21"];
const colour = (k) => COLOURS[k % COLOURS.length];
const letter = (k) => (k < 26 ? String.fromCharCode(65 + k) : `${k + 1}`);
const sum = (values) => values.reduce((a, b) => a + b, 0);

const rows = []; // one for each path: its inputs, its last cost and its line on the map
const past = [];
let state = null;
let percents = [];

// Whole percentages in proportion to the weights, adding up to the total.
function apportion(weights, total) {
  const all = sum(weights);
  let exact = 0;
  return weights.map((weight) => {
    const before = Math.round(exact);
    exact += total * (all ? weight / all : 1 / weights.length);
    return Math.round(exact) - before;
  });
}

function showSplit(typedIn = -1) {
  rows.forEach((row, k) => {
    row.slider.value = percents[k];
    if (k !== typedIn) row.number.value = percents[k];
    row.line.setAttribute("stroke-width", 4 + 0.2 * Math.min(percents[k], 100));
  });
  const off = Math.abs(sum(percents) - 100) > 0.5;
  $("send").disabled = off;
  $("rescale").hidden = !off;
  setText("total", off ? `These add up to ${brief(sum(percents))}%.` : "");
}

function slide(k, value) {
  percents = apportion(percents.filter((_, i) => i !== k), 100 - value);
  percents.splice(k, 0, value);
  showSplit();
}

function addPath(path, k, count) {
  const shift = (k - (count - 1) / 2) * Math.min(14, 50 / count); // so shared roads show every path
  const points = path.line.map(([x, y]) => `${x + shift / 2},${y + shift}`).join(" ");
  const line = svg("polyline", { points, stroke: colour(k), class: "path" });
  const name = `Path ${letter(k)}`;
  const slider = html("input", { type: "range", min: 0, max: 100, "aria-label": `${name} slider` });
  const number = html("input", { type: "number", min: 0, max: 100, step: "any", "aria-label": `${name} percent` });
  const badge = html("b", { class: "badge" }, letter(k));
  const cost = html("span", { class: "cost" });
  const { nodes } = path;
  const route = (nodes.length > 9 ? [...nodes.slice(0, 4), "…", ...nodes.slice(-4)] : nodes).join(" → ");
  const inputs = html("div", { class: "row" }, slider, html("span", {}, number, " %"));
  const box = html("div", { class: "choice" }, html("div", { class: "row" }, badge, html("span", {}, route), cost), inputs);
  badge.style.background = slider.style.accentColor = colour(k);
  slider.oninput = () => slide(k, Number(slider.value));
  number.oninput = () => {
    percents[k] = Math.max(0, Number(number.value));
    showSplit(k);
  };
  const light = (on) => rows.forEach((row) => row.line.classList.toggle("dim", on && row.line !== line));
  for (const event of ["pointerenter", "focusin"]) box.addEventListener(event, () => light(true));
  for (const event of ["pointerleave", "focusout"]) box.addEventListener(event, () => light(false));
  rows.push({ slider, number, cost, line });
  $("paths").append(box);
  $("map").append(line);
}

function drawMap(map) {
  const [width, height] = map.size;
  const long = map.nodes.some(({ name }) => name.length > 3); // such names go under their node
  const radius = long ? 14 : map.nodes.length > 15 ? 24 : 38;
  $("map").setAttribute("viewBox", long ? `-110 -40 ${width + 220} ${height + 150}` : `-60 -60 ${width + 120} ${height + 120}`);
  $("map").append(svg("path", { d: map.roads.map((road) => `M${road.join(" ")}`).join(""), class: "road" }));
  map.paths.forEach((path, k) => addPath(path, k, map.paths.length));
  for (const { name, at: [x, y], end } of map.nodes) {
    const label = svg("text", long ? { y: y + 2, "font-size": 32, class: "under" } : { x, y, "font-size": radius * 0.9 });
    const lines = name.match(/\S.{0,8}\S?(?=\s|$)|\S+/g) ?? [];
    label.append(...(long ? lines.slice(0, 2).map((line) => svg("tspan", { x, dy: 32 }, line)) : [name]));
    $("map").append(svg("g", { class: end ? "node end" : "node" }, svg("circle", { cx: x, cy: y, r: radius }), label));
  }
  setText("task", `Your trip: from ${map.origin} to ${map.destination}`);
  $("columns").append(tableRow(["Round", "Your cost", ...rows.map((_, k) => `${letter(k)}: share, cost`)], "th"));
}

function showRound(round) {
  past.push(round);
  const paths = round.split.map((share, k) => `${Math.round(100 * share)}%, ${brief(round.costs[k])}`);
  $("history").prepend(tableRow([`${round.round}${round.missed ? " (missed)" : ""}`, brief(round.cost), ...paths]));
  rows.forEach((row, k) => (row.cost.textContent = `last cost ${brief(round.costs[k])}`));
  setText("score", `Your mean cost so far: ${brief(sum(past.map((r) => r.cost)) / past.length)}`);
  $("past").hidden = false;
}

let focused = null; // disabling the form takes the keyboard's place away; this gives it back

function showControls() {
  const closed = state.phase !== "running" || state.moved;
  if (closed && $("controls").contains(document.activeElement)) focused = document.activeElement;
  $("controls").disabled = closed;
  if (!closed && document.activeElement === document.body) focused?.focus({ preventScroll: true });
  showClock(state, state.moved ? ": sent, waiting for the others" : ": your move");
}

async function play(token) {
  drawMap(await ask("/api/map", token));
  $("game").hidden = false;
  let sent = 0;
  $("move").onsubmit = async (event) => {
    event.preventDefault();
    const { round } = state;
    try {
      complain("");
      await ask("/api/move", token, { round, split: percents.map((p) => p / sum(percents)) });
      sent = round;
      state.moved ||= state.round === round;
      state.seconds_left &&= Number.parseInt($("clock").textContent, 10);
      showControls();
    } catch (error) {
      complain(error.message);
    }
  };
  $("rescale").onclick = () => {
    percents = apportion(percents, 100);
    showSplit();
    $("send").focus();
  };
  while (state?.phase !== "finished") {
    const since = (past.at(-1)?.round ?? 0) + 1;
    const fresh = await ask(`/api/state?version=${state?.version ?? 0}&since=${since}`, token);
    if (fresh.round !== state?.round) {
      percents = fresh.split.map((share) => Math.round(1000 * share) / 10);
      if (percents.some((p) => p % 1)) percents = apportion(fresh.split, 100);
      showSplit();
    }
    state = { ...fresh, moved: fresh.moved || sent === fresh.round };
    state.history.forEach(showRound);
    setText("title", state.name);
    showControls();
  }
}

// Resolves to a seat's token. The browser remembers it, so the join link leads back to the seat.
async function join(link) {
  const nonce = [...crypto.getRandomValues(new Uint8Array(16))].map((b) => b.toString(16).padStart(2, "0")).join("");
  $("join").hidden = false;
  $("name").focus();
  const { token } = await new Promise((joined) => {
    $("join").onsubmit = (event) => {
      event.preventDefault();
      ask("/api/join", link, { name: $("name").value, nonce }).then(joined, (error) => complain(error.message));
    };
  });
  localStorage.setItem(link, token);
  $("join").hidden = true;
  complain("");
  return token;
}

try {
  const keys = new URLSearchParams(location.hash.slice(1));
  const link = keys.get("join");
  if (!link && !keys.has("seat")) throw new Error("Open the whole join link that the host gave you.");
  addEventListener("hashchange", () => location.reload());
  const token = keys.get("seat") ?? localStorage.getItem(link) ?? (await join(link));
  await play(token);
} catch (error) {
  complain(error.message);
}
