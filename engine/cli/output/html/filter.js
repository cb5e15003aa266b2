"use strict";
// A host's exact id shows just that host. Anything else matches part of an id, with * as a wildcard.
const input = document.getElementById("filter");
const parts = [...document.querySelectorAll("[data-hosts]")].map(
  (element) => [element, element.dataset.hosts.split("\n")],
);
const known = new Set(parts.flatMap(([, hosts]) => hosts));

function filter() {
  const wanted = input.value.trim();
  const escaped = wanted.replace(/[.+?^${}()|[\]\\]/g, "\\$&").replaceAll("*", ".*");
  const pattern = new RegExp(known.has(wanted) ? `^${escaped}$` : escaped);
  let shown = 0;
  for (const [element, hosts] of parts) {
    const matches = hosts.some((host) => pattern.test(host));
    element.classList.toggle("filtered", !matches);
    if (matches && known.has(wanted) && element.tagName === "DETAILS") element.open = true;
    shown += matches;
  }
  document.getElementById("nothing").hidden = shown > 0 || !wanted;
}

input.addEventListener("input", filter);
input.value = new URLSearchParams(location.hash.slice(1)).get("host") ?? "";
filter();
