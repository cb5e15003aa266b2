"use strict";
const [host, search, found] = ["filter", "search", "found"].map((id) => document.getElementById(id));
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const links = new Map(all("nav a").map((link) => [link.hash.slice(1), link]));
const parts = all("[data-hosts]").map((element) => ({
  element,
  hosts: element.dataset.hosts.split("\n"),
  link: links.get(element.id),
}));
const known = new Set(parts.flatMap((part) => part.hosts));
const literal = (text) => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
const MOST_MARKS = 2000;

// A host's exact id shows just that host. Anything else matches part of an id, with * as a wildcard.
function hostPattern(wanted) {
  return new RegExp(known.has(wanted) ? `^${literal(wanted)}$` : wanted.split("*").map(literal).join(".*"));
}

function mark(entries, words) {
  const ranges = [];
  for (const entry of entries) {
    const texts = document.createTreeWalker(entry, NodeFilter.SHOW_TEXT);
    while (ranges.length < MOST_MARKS && texts.nextNode()) {
      for (const match of texts.currentNode.data.matchAll(new RegExp(literal(words), "gi"))) {
        const range = new Range();
        range.setStart(texts.currentNode, match.index);
        range.setEnd(texts.currentNode, match.index + match[0].length);
        ranges.push(range);
      }
    }
  }
  CSS.highlights?.set("found", new Highlight(...ranges.slice(0, MOST_MARKS)));
}

function filter() {
  const [wanted, words] = [host.value.trim(), search.value.trim()];
  const [hosts, text] = [hostPattern(wanted), new RegExp(literal(words), "i")];
  const shown = [];
  for (const { element, hosts: own, link } of parts) {
    const matches = own.some((id) => hosts.test(id)) && (!link || !words || text.test(element.textContent));
    for (const it of [element, link]) it?.classList.toggle("filtered", !matches);
    if (!matches || !link) continue;
    shown.push(element);
    if (words || known.has(wanted)) element.open = true;
  }
  // A heading goes with the last of its entries, unless it has a text of its own.
  for (const group of all("nav div, section:has(.entry):not(:has(> pre))")) {
    group.hidden = !group.querySelector(":is(a, .entry):not(.filtered)");
  }
  found.hidden = !wanted && !words;
  found.textContent = `${shown.length} of ${links.size} results match.`;
  mark(words ? shown : [], words);
}

for (const [input, name] of [[host, "host"], [search, "search"]]) {
  input.addEventListener("input", filter);
  input.value = new URLSearchParams(location.hash.slice(1)).get(name) ?? "";
}
for (const [id, link] of links) link.addEventListener("click", () => (document.getElementById(id).open = true));
filter();
