import { $, ask, brief, complain, html, setText, showClock, sleep, svg, tableRow } from "./common.js";

const token = location.hash.slice(1);
let state = null;

function drawGaps({ gaps, rounds }) {
  const logs = gaps.map((gap) => Math.log10(Math.max(gap, 1e-12)));
  const low = gaps.length ? Math.floor(Math.min(...logs)) : -1;
  const high = gaps.length ? Math.max(low + 1, Math.ceil(Math.max(...logs))) : 0;
  const x = (round) => 60 + (345 * (round - 1)) / Math.max(rounds - 1, 1);
  const y = (log) => 195 - (180 * (log - low)) / (high - low);
  const parts = [svg("text", { x: 232, y: 220, "text-anchor": "middle" }, "round")];
  for (let log = low; log <= high; log += Math.ceil((high - low) / 6)) {
    parts.push(svg("line", { x1: 55, x2: 410, y1: y(log), y2: y(log) }));
    parts.push(svg("text", { x: 50, y: y(log) + 4, "text-anchor": "end" }, `1e${log}`));
  }
  parts.push(...[1, rounds].map((t) => svg("text", { x: x(t), y: 214, "text-anchor": "middle" }, `${t}`)));
  parts.push(svg("polyline", { points: logs.map((log, i) => `${x(i + 1)},${y(log)}`).join(" ") }));
  if (gaps.length) parts.push(svg("circle", { cx: x(gaps.length), cy: y(logs.at(-1)), r: 4 }));
  $("chart").replaceChildren(...parts);
  setText("gap", gaps.length ? `Potential gap: ${brief(gaps.at(-1))}` : "Potential gap");
}

function show(fresh) {
  if (fresh.timer !== state?.timer) $("seconds").value = fresh.timer;
  state = fresh;
  const { phase, people } = state;
  const playing = phase === "running" || phase === "paused";
  setText("title", `Hosting ${state.game}`);
  setText("link", ($("link").href = `${location.origin}/#join=${state.join}`));
  setText("start", phase === "paused" ? "Resume" : "Start");
  $("start").disabled = phase !== "lobby" && phase !== "paused";
  $("pause").disabled = $("close").disabled = phase !== "running";
  $("finish").disabled = !playing;
  $("download").disabled = !state.gaps.length;
  const moved = people.filter((person) => person.moved).length;
  setText("count", playing ? `${moved} of ${people.length} have moved` : `Players: ${people.length}`);
  const mark = (person) => (playing ? (person.moved ? "✓ moved" : "thinking") : "–");
  $("people").replaceChildren(...people.map((person) => tableRow([person.name, person.pair, mark(person)])));
  drawGaps(state);
  showClock(state);
  $("game").hidden = false;
}

async function showFits() {
  const cell = (fit, name) => {
    if (fit.problem) return "–";
    const [value, low, high] = [fit[name], fit[`${name}_low`], fit[`${name}_high`]];
    return brief(value) + (low === null || high === null ? "" : ` (${brief(low)} to ${brief(high)})`);
  };
  const fits = await ask("/api/host/fits", token);
  $("fits").replaceChildren(...fits.map((f) => tableRow([f.player, cell(f, "rate"), cell(f, "decay"), `${f.moves}`, f.problem])));
  $("results").hidden = false;
}

function order(body) {
  complain("");
  ask("/api/host", token, body).then(show, (error) => complain(error.message));
}

$("start").onclick = () => order({ action: "start" });
$("pause").onclick = () => order({ action: "pause" });
$("close").onclick = () => order({ action: "close", round: state.round });
$("finish").onclick = () => confirm("End the game for everybody?") && order({ action: "finish" });
$("timer").onsubmit = (event) => {
  event.preventDefault();
  order({ action: "timer", seconds: Number($("seconds").value) });
};
$("download").onclick = async () => {
  const href = URL.createObjectURL(await ask("/api/host/log.csv", token));
  html("a", { href, download: `${state.game}-log.csv` }).click();
};

try {
  while (state?.phase !== "finished") {
    show(await ask("/api/host", token));
    await sleep(400);
  }
  if (state.gaps.length) await showFits();
} catch (error) {
  complain(error.message);
}
