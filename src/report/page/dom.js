// Making elements. Text only ever enters the page as text nodes.

/** @typedef {Node | string} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string>} attributes or only its classes
 * @param {Child[]} children
 */
export function element(tag, attributes = "", ...children) {
  const made = document.createElement(tag);
  if (typeof attributes === "string") made.className = attributes;
  else for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * @param {Child} label
 * @param {() => unknown} onClick
 * @param {string | Record<string, string>} attributes
 */
export function button(label, onClick, attributes = "button") {
  const made = element("button", attributes, label);
  made.type = "button";
  made.addEventListener("click", () => onClick());
  return made;
}

/** @type {(title: string, className: string, ...children: Child[]) => HTMLElement} */
export const panel = (title, className, ...children) =>
  element("section", `panel ${className}`, element("h2", "", title), ...children);

/**
 * A sentence in which what stands between backticks is code.
 * @param {string} sentence
 */
export function withCode(sentence) {
  const parts = sentence.split(/`([^`]+)`/).map((part, at) => (at % 2 ? element("code", "", part) : part));
  return element("span", "", ...parts);
}

/** @type {(target: Element, text: string) => void} */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/**
 * Makes a container one stop for the Tab key. ↑ and ↓ then move among its buttons.
 * @type {(container: HTMLElement, label: string) => void}
 */
export function oneTabStop(container, label) {
  Object.assign(container, { tabIndex: 0, role: "group", ariaLabel: `${label}. The up and down arrows choose one.` });
  container.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    const items = [...container.querySelectorAll("button")].filter((it) => it.tabIndex < 0);
    items[items.findIndex((it) => it.matches(":focus")) + step]?.focus();
    event.preventDefault();
  });
}

/**
 * How many items of a sorted list pass a test that holds for its beginning only.
 * @type {<Item>(list: ArrayLike<Item>, test: (item: Item) => boolean) => number}
 */
export function countWhile(list, test) {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    [low, high] = test(list[middle]) ? [middle + 1, high] : [low, middle];
  }
  return low;
}

/**
 * Seconds as the timeline writes them: 0.25s, 90s, 10m5s.
 * @param {number} time
 */
export function clock(time) {
  const millis = Math.round(time * 1000);
  if (millis < 120000) return `${millis / 1000}s`;
  const parts = { h: Math.floor(millis / 3600000), m: Math.floor(millis / 60000) % 60, s: (millis % 60000) / 1000 };
  return Object.entries(parts).reduce((text, [unit, number]) => (number > 0 ? text + number + unit : text), "");
}

/** @type {(number: number, noun: string) => string} */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function themeSwitch() {
  const { style } = document.documentElement;
  const flip = () => {
    const isDark = style.colorScheme
      ? style.colorScheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
  };
  return button("◐", flip, { id: "theme", class: "button", "aria-label": "Light or dark", title: "Light or dark" });
}
