// Keeps the report up to date without moving what the reader is looking at.
"use strict";

const SECONDS = 2;
const PATIENCE_SECONDS = 6;
const main = document.querySelector("main");
const warning = document.createElement("p");
warning.id = "stale";
warning.className = "card";
warning.role = "status";
warning.style.cssText = "position: fixed; inset: auto 1rem 1rem; border-color: var(--warn)";
let version = "";

// Headings by their section and words, apart from a count, which changes as the list grows.
function landmarks() {
  const seen = {};
  return new Map([...main.querySelectorAll("h2, h3")].map(heading => {
    const names = [heading.closest("section").querySelector("h2"), heading];
    const name = names.map(one => one.textContent.replace(/ \([\d,]+\)$/, "")).join("\n");
    seen[name] = (seen[name] || 0) + 1;
    return [`${name}\n${seen[name]}`, heading];
  }));
}

// What has not changed stays the same node, so a selection in it survives.
function patch(parent, fresh) {
  const wanted = [...fresh.children];
  const spare = [...parent.children];
  const take = test => spare.some(test) && spare.splice(spare.findIndex(test), 1)[0];
  const same = wanted.map(node => take(old => old.isEqualNode(node)));
  const kept = wanted.map((node, index) => {
    if (same[index]) return same[index];
    const shell = node.matches("section, ul") && node.cloneNode();
    const old = shell && take(old => old.cloneNode().isEqualNode(shell));
    if (old) patch(old, node);
    return old || node;
  });
  spare.forEach(node => node.remove());
  kept.forEach((node, index) => {
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] || null);
  });
}

// What the reader has opened or closed stays so.
function keepOpen(page) {
  const all = root => [...root.querySelectorAll("details[data-key]")];
  const open = new Map(all(main).map(one => [one.dataset.key, one.open]));
  all(page).forEach(one => { one.open = open.get(one.dataset.key) ?? one.open; });
}

function show(page) {
  const places = [...landmarks()].map(([name, node]) => [name, node.getBoundingClientRect().top]);
  const atTheTop = scrollY === 0;
  document.title = page.title;
  keepOpen(page);
  patch(main, page.querySelector("main"));
  const now = landmarks();
  const nearestFirst = places.sort((a, b) => Math.abs(a[1]) - Math.abs(b[1]));
  const [name, top] = nearestFirst.find(([name]) => now.has(name)) || [];
  if (name && !atTheTop) scrollBy(0, now.get(name).getBoundingClientRect().top - top);
}

// Returns what is wrong, if the page could not be brought up to date.
async function refresh() {
  const response = await fetch(location.href, {
    headers: { "If-None-Match": version },
    signal: AbortSignal.timeout(PATIENCE_SECONDS * 1000),
  });
  if (response.status === 304) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // An error replaces only another error, which has no sections.
  if (!response.ok && main.querySelector("section")) {
    return page.querySelector(".lead")?.textContent ?? "colony serve has failed; see its terminal.";
  }
  show(page);
  version = response.headers.get("ETag");
}

async function follow() {
  if (!document.hidden) {
    const trouble = await refresh().catch(() => "colony serve does not answer.");
    warning.textContent = `This page may be out of date. ${trouble}`;
    trouble ? document.body.append(warning) : warning.remove();
  }
  setTimeout(follow, SECONDS * 1000);
}

follow();
