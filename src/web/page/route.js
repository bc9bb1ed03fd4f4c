// What the address names: `#path=docs/a.md&lines=12-19`, `#path=docs/a.md&heading=setup` or `#index`.

/** @typedef {{path: string | null, lines: [number, number] | null, heading: string | null, isIndex: boolean}} Route */

/** @returns {Route} */
export function currentRoute() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const heading = parameters.get("heading");
  // Links written for GitHub name lines as `#L12-L19`.
  const [, start, end] = /^L(\d+)(?:-L?(\d+))?$/.exec(heading ?? `L${parameters.get("lines")}`) ?? [];
  return {
    path: parameters.get("path"),
    lines: start ? [Number(start), Number(end ?? start)] : null,
    heading,
    isIndex: parameters.has("index"),
  };
}

/** @param {string} path @param {Record<string, string>} [rest] */
export function addressOf(path, rest) {
  return `#${new URLSearchParams({ path, ...rest })}`.replaceAll("%2F", "/");
}

/** @param {number} start @param {number} end */
export function lineRange(start, end) {
  return start === end ? `${start}` : `${start}-${end}`;
}

/** @param {import("./api.js").Place} place */
export function addressOfPlace(place) {
  return addressOf(place.path, { lines: lineRange(place.start_line, place.end_line) });
}

/** @param {import("./api.js").Place} place */
export function nameOfPlace({ path, start_line, end_line, page, cell, slide, sheet, row }) {
  const known = Object.entries({ page, cell, slide, sheet, row }).filter(([, value]) => value);
  return [`${path}:${lineRange(start_line, end_line)}`, ...known.map((pair) => pair.join(" "))].join(", ");
}

/** Going where the page already is shows that place again. @param {string} address */
export function go(address) {
  history[location.hash === address ? "replaceState" : "pushState"](null, "", address || "#");
  window.dispatchEvent(new HashChangeEvent("hashchange"));
}
