// Small helpers that the other scripts share. Text only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children);
  return made;
}

/** How many items of a sorted list pass a test that holds for its beginning only. */
function countWhile(list, test) {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    [low, high] = test(list[middle]) ? [middle + 1, high] : [low, middle];
  }
  return low;
}

/** Seconds as the timeline writes them: 0.25s, 90s, 10m5s. */
function clock(time) {
  const millis = Math.round(time * 1000);
  if (millis < 120000) return `${millis / 1000}s`;
  const parts = [[Math.floor(millis / 3600000), "h"], [Math.floor(millis / 60000) % 60, "m"], [(millis % 60000) / 1000, "s"]];
  return parts.filter(([count]) => count > 0).flat().join("");
}

const versionClass = (version) => (version === null ? "" : `version-${version % 5}`);

const swatch = (className, label) => element("span", "", element("i", `tile ${className}`), label);
