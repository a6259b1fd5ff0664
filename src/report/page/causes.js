// The chains of causes of the selected object, and the log of decisions.

function showCauses(object, sentences, now) {
  byId("causes").hidden = !object;
  if (!object) return;
  const link = ([time, sentence]) =>
    element("li", time > now ? "later" : "", element("time", "", time === null ? "" : clock(time)), element("span", "", sentences[sentence]));
  const section = ([question, links]) => [element("h3", "", question), element("ol", "", ...links.map(link))];
  const note = element("p", "faint", "This looks back from the end of the run. What is still to come is in italics.");
  byId("causes-name").textContent = object.name;
  byId("chains").replaceChildren(...object.causes.flatMap(section), note);
}

const told = ({ mark, sign, subject, reason }) => [
  element("span", `subject ${mark}`, element("span", "sign", sign), ` ${subject}`),
  " ",
  element("span", "reason", reason),
];

function showLog(player, onJump) {
  const first = Math.max(player.made - 10, 0);
  const row = (decision, offset) => {
    const button = element("button", "", ...told(decision));
    button.addEventListener("click", () => onJump(first + offset + 1));
    const isTable = decision.output.trim().includes("\n");
    const output = decision.output ? [element("pre", isTable ? "table" : "sentence", decision.output)] : [];
    return element("li", "", element("time", "", clock(decision.time)), button, ...output);
  };
  const rows = player.decisions.slice(first, player.made).map(row).reverse();
  const opening = player.decisions.length ? "The start. What do you expect to happen?" : "Nothing happens in this run.";
  byId("log").replaceChildren(...(rows.length ? rows : [element("p", "faint", "None yet.")]));
  byId("decision").replaceChildren(...(player.decision ? told(player.decision) : [opening]));
}
