// Wires the run's data, the player and the views together.

const run = JSON.parse(byId("data").textContent);
const player = new Player(run, show);
let [selected, logged] = [null, null];

/** Any move by hand stops the playing. */
const byHand = (move) => (argument) => {
  if (player.playing) player.pause();
  move(argument);
};
const toggle = () => (player.playing ? player.pause() : player.play());
const back = byHand(() => player.back());
const next = byHand(() => player.next());
const jump = byHand((made) => player.goTo(made));
const scrub = byHand((time) => player.scrub(time > run.length - 0.1 ? run.length : Math.round(time * 10) / 10));

function select(index) {
  selected = index === selected ? null : index;
  show();
  byId("causes").scrollIntoView({ block: "nearest" });
}

const tree = new Tree(byId("tree"), run.objects, select);
const charts = run.charts.slice(0, 6).map((chart) => new Chart(byId("charts"), chart, run, scrub));

function show() {
  tree.show(player, selected);
  charts.forEach((chart) => chart.show(player.time));
  showCauses(run.objects[selected], run.sentences, player.time);
  if (logged !== player.made) showLog(player, jump);
  logged = player.made;
  byId("clock").textContent = clock(player.playing || player.atEnd ? Math.round(player.time * 10) / 10 : player.time);
  byId("progress").textContent = `${player.made} of ${run.decisions.length}`;
  byId("scrub").value = player.time;
  byId("play").textContent = player.playing ? "Pause" : "Play";
  byId("back").setAttribute("aria-disabled", player.atStart);
  byId("next").setAttribute("aria-disabled", player.atEnd);
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

const close = () => select(null);
const clicks = { back, next, close, play: toggle, theme: switchTheme };
Object.entries(clicks).forEach(([id, action]) => byId(id).addEventListener("click", action));
byId("scrub").addEventListener("input", (event) => scrub(Number(event.target.value)));

const keys = { ArrowLeft: back, ArrowRight: next, Home: () => jump(0), End: () => jump(Infinity), Escape: close, " ": toggle };
document.addEventListener("keydown", (event) => {
  const pressesSomething = event.key === " " && event.target.matches("button, summary");
  if (!keys[event.key] || pressesSomething || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  keys[event.key]();
});

document.title = byId("title").textContent = run.title;
byId("summary").textContent = run.summary;
byId("scrub").max = run.length;
byId("stages").append(...STAGES.map((stage) => swatch(`${stage} version-0`, stage)));
if (run.charts.length > charts.length) {
  byId("charts").append(element("p", "faint", `Not drawn: ${run.charts.length - charts.length} more.`));
}
show();
