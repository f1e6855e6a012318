// The list of pictures. Only the rows in view exist, so its length costs nothing.

import { $, changeTest, counted, html, setText } from "./dom.js";

const ROW_HEIGHT = 46;

export function showList(desk) {
  const [list, search] = [$("#list"), $("#search")];
  const content = list.firstElementChild;
  const [hasMoved, hasChanged] = [changeTest(), changeTest()];

  function item(row, index) {
    const element = html(
      "div",
      { className: row.state, title: row.name, role: "option", onclick: () => desk.open(row) },
      html("b", {}, html("bdi", {}, row.name)),
      html("span", {}, row.reason || (row.state === "checked" ? "checked" : "")),
    );
    element.ariaSelected = row === desk.row;
    element.style.top = `${index * ROW_HEIGHT}px`;
    return element;
  }

  function draw() {
    const rows = desk.shownRows;
    content.style.height = `${rows.length * ROW_HEIGHT}px`;
    if (hasMoved(desk.row, rows)) {
      const top = rows.indexOf(desk.row) * ROW_HEIGHT;
      const least = top + 2 * ROW_HEIGHT - list.clientHeight;
      list.scrollTop = Math.min(Math.max(list.scrollTop, least), top - ROW_HEIGHT);
    }
    const first = Math.floor(list.scrollTop / ROW_HEIGHT);
    const last = first + Math.ceil(list.clientHeight / ROW_HEIGHT) + 1;
    if (!hasChanged(first, last, rows, desk.row, desk.row?.state, desk.row?.reason)) return;
    content.replaceChildren(...rows.slice(first, last).map((row, at) => item(row, first + at)));
    const checked = desk.rows.filter((row) => row.state === "checked").length;
    setText(
      $("#tally"),
      `${checked.toLocaleString("en")} of ${counted(desk.rows.length, "picture")} checked`,
    );
  }

  search.oninput = () => desk.filter(search.value);
  search.onkeydown = ({ key }) => {
    if (key === "Enter" && desk.shownRows.length) desk.open(desk.shownRows[0]);
    if (key === "Enter" || key === "Escape") $("#stage").focus();
  };
  list.style.setProperty("--row-height", `${ROW_HEIGHT}px`);
  list.onscroll = draw;
  new ResizeObserver(draw).observe(list);
  desk.addEventListener("change", draw);
}
