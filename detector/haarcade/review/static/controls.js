// Buttons, key presses and the list of keys, for the actions.

import { $, html, setText } from "./dom.js";

const SHORT_NAMES = { Delete: "Del", Escape: "Esc", PageDown: "PgDn", PageUp: "PgUp" };

const keyCap = (key) => html("kbd", {}, SHORT_NAMES[key] ?? key);

// Such as "Ctrl+Shift+Z". Signs and digits go without Shift, which some layouts need for them.
function nameOf({ key, ctrlKey, metaKey, shiftKey }) {
  const name = key === " " ? "Space" : key.length === 1 ? key.toUpperCase() : key;
  const shift = shiftKey && /^[a-z]/i.test(name) ? "Shift+" : "";
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${shift}${name}`;
}

// Whether the focused element has its own use for the key.
function isTaken({ target, key }) {
  if (target.closest("dialog, input:not([type=range])")) return true;
  if (target.matches("input")) return /^(Arrow|Page)/.test(key);
  return target.matches("button, summary") && (key === "Enter" || key === " ");
}

export function showControls(desk, actions) {
  async function perform(action, event) {
    if (!action.can()) return;
    if (desk.editor) desk.message = "";
    try {
      await action.run(event);
      desk.changed();
    } catch (error) {
      desk.report(error);
    }
  }

  for (const holder of document.querySelectorAll("[data-actions]")) {
    for (const id of holder.dataset.actions.split(" ")) {
      const action = actions.find((each) => each.id === id);
      const onclick = (event) => perform(action, event);
      const button = html("button", { id, onclick }, html("span"), keyCap(action.keys[0]));
      holder.append(button);
      desk.addEventListener("change", () => {
        Object.assign(button, { hidden: !action.fits(), disabled: !action.can() });
        if (action.isOn) button.ariaPressed = Boolean(action.isOn());
        setText(button.firstChild, action.title);
      });
    }
  }

  document.addEventListener("keydown", (event) => {
    const name = nameOf(event);
    const action = actions.find((each) => each.keys.includes(name) && each.fits());
    if (!action || isTaken(event) || (event.altKey && action.id !== "arrow")) return;
    event.preventDefault();
    if (action.repeats || !event.repeat) perform(action, event);
  });

  // A clicked button must not keep the focus, or Enter would press it again.
  document.addEventListener("click", ({ target, detail }) => {
    if (detail && !target.closest("input, dialog, pre")) $("#stage").focus();
  });

  const dialog = $("#keys");
  dialog.querySelector("button").onclick = () => dialog.close();
  dialog.onclose = () => $("#stage").focus();
  desk.addEventListener("change", () => {
    if (!dialog.open) return;
    const rows = actions
      .filter((action) => action.fits())
      .map(({ keys, shownKeys, help, title }) =>
        html(
          "div",
          {},
          html("dt", {}, ...(shownKeys ?? keys).map(keyCap)),
          html("dd", {}, help ?? title),
        ),
      );
    dialog.querySelector("dl").replaceChildren(...rows);
  });
}
