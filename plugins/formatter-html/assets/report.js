// @ts-check
// Filters and search. The page is complete without them, for viewers that run no script.

const MOST_MATCHES = 500;
/** How much of a long line is shown on each side of a match. */
const CONTEXT = 300;

/**
 * @template {Element} T
 * @param {ParentNode} parent
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T[]}
 */
function all(parent, selector, type) {
  return [...parent.querySelectorAll(selector)].flatMap((it) => (it instanceof type ? [it] : []));
}

/**
 * Finds what the user typed, in any letter case.
 * @param {string} text
 * @returns {RegExp}
 */
function literally(text) {
  return new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
}

/** @param {HTMLElement} section */
function filterTests(section) {
  const [search] = all(section, "input", HTMLInputElement);
  const [nothing] = all(section, ".nothing", HTMLElement);
  const buttons = all(section, "button", HTMLButtonElement);
  const cases = all(section, ".case", HTMLElement);
  let only = "";
  const update = () => {
    const wanted = literally(search.value);
    for (const button of buttons) button.setAttribute("aria-pressed", `${button.value === only}`);
    for (const it of cases) {
      it.hidden = !(it.classList.contains(only || "case") && wanted.test(it.textContent ?? ""));
    }
    nothing.hidden = cases.some((it) => !it.hidden);
  };
  search.addEventListener("input", update);
  for (const button of buttons) {
    button.addEventListener("click", () => {
      only = only === button.value ? "" : button.value;
      update();
    });
  }
}

/** @param {HTMLImageElement} picture */
function zoomOnDemand(picture) {
  const zoom = () => picture.parentElement?.classList.toggle("zoomed");
  picture.addEventListener("click", zoom);
  picture.addEventListener("keydown", (event) => event.key === "Enter" && zoom());
}

/**
 * @param {RegExpExecArray} match
 * @param {number} lineNumber
 * @returns {HTMLElement}
 */
function matchingLine({ 0: found, index, input }, lineNumber) {
  const line = document.createElement("div");
  const mark = document.createElement("mark");
  const end = index + found.length;
  const before = (index > CONTEXT ? "…" : "") + input.slice(Math.max(0, index - CONTEXT), index);
  const after = input.slice(end, end + CONTEXT) + (input.length > end + CONTEXT ? "…" : "");
  mark.textContent = found;
  line.dataset.line = `${lineNumber}`;
  line.append(before, mark, after);
  return line;
}

/**
 * @param {HTMLDetailsElement} log
 * @param {HTMLInputElement} search
 */
function searchLog(log, search) {
  const [whole, matches] = all(log, "pre", HTMLPreElement);
  const [count] = all(log, "output", HTMLOutputElement);
  const lines = whole.textContent ? whole.textContent.split("\n") : [];
  const size = `${lines.length.toLocaleString()} ${lines.length === 1 ? "line" : "lines"}`;
  const unfolded = log.open;
  const showEnd = () => whole.scrollTo(0, whole.scrollHeight);
  const update = () => {
    const wanted = literally(search.value);
    const found = search.value ? lines.map((line) => wanted.exec(line)) : [];
    const hits = found.flatMap((match, index) => (match ? [{ match, index }] : []));
    const shown = hits.slice(0, MOST_MATCHES).map((it) => matchingLine(it.match, it.index + 1));
    const more = hits.length - shown.length;
    matches.replaceChildren(...shown, more > 0 ? `and ${more.toLocaleString()} more` : "");
    whole.hidden = Boolean(search.value);
    matches.hidden = !search.value;
    count.value = search.value ? `${hits.length.toLocaleString()} of ${size}` : size;
    log.open = search.value ? hits.length > 0 : unfolded;
    if (log.open) showEnd();
  };
  log.addEventListener("toggle", () => log.open && showEnd());
  search.addEventListener("input", update);
  update();
}

for (const control of all(document, ".heading [hidden]", HTMLElement)) control.hidden = false;
all(document, "#tests", HTMLElement).forEach(filterTests);
all(document, "figure img", HTMLImageElement).forEach(zoomOnDemand);
for (const search of all(document, "#logs input", HTMLInputElement)) {
  for (const log of all(document, ".log", HTMLDetailsElement)) searchLog(log, search);
}
