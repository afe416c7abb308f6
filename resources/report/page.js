"use strict";
// What tables and plots share. Text from a checkpoint enters the page only as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const counted = (count) => count.toLocaleString("en-US");

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function styled(target, style) {
  Object.assign(target.style, style);
  return target;
}

// Shows a list a page at a time, under a filter. `select` takes the typed words, and gives the items with them all.
function paged(before, noun, pageSize, select, draw) {
  const filter = element("input", { type: "search", placeholder: `Filter ${noun}`, ariaLabel: `Filter ${noun}` });
  const status = element("span", { ariaLive: "polite" });
  const back = element("button", {}, "Previous");
  const forward = element("button", {}, "Next");
  let items = [];
  let start = 0;
  function show(from) {
    start = from;
    const end = Math.min(start + pageSize, items.length);
    status.textContent = end > 0 ? `${counted(start + 1)}–${counted(end)} of ${counted(items.length)}` : "No match";
    back.disabled = start === 0;
    forward.disabled = end === items.length;
    draw(items.slice(start, end));
  }
  function refresh() {
    items = select(filter.value.toLowerCase().split(/\s+/).filter(Boolean));
    show(0);
  }
  filter.addEventListener("input", refresh);
  back.addEventListener("click", () => show(start - pageSize));
  forward.addEventListener("click", () => show(start + pageSize));
  refresh();
  before.before(element("div", { className: "pager", hidden: items.length <= pageSize }, filter, status, back, forward));
  return refresh;
}
