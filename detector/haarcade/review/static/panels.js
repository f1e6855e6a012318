// The words around the picture: its name, whether it is saved, reasons, classes and progress.

import { $, changeTest, colourOf, counted, html, setText } from "./dom.js";

export function showHeading(desk) {
  const trouble = $("#trouble");
  document.title = `${desk.title} · Haarcade`;
  setText($("#title"), desk.title);
  $("#discard").onclick = () => desk.open(desk.row, { discards: true });
  $("#insist").onclick = () => desk.editor.insist().catch(desk.report);

  desk.addEventListener("change", () => {
    const { editor, row, message } = desk;
    if (!desk.isOpening) setText($("#name"), row?.name ?? "");
    setText($("#saving"), editor ? savingOf(editor) : "");
    setText($("#message"), message);
    $("#message").hidden = !message;
    const isNews = trouble.hidden;
    trouble.hidden = !editor?.trouble;
    if (trouble.hidden) return;
    const [text, discard, insist] =
      editor.trouble.status === 409
        ? [
            "This picture was changed elsewhere, such as in another tab.",
            "Load that version",
            "Replace it with mine",
          ]
        : [editor.trouble.message, "Discard my edit", "Try again"];
    setText(trouble.firstElementChild, `Not saved. ${text}`);
    setText($("#discard"), discard);
    setText($("#insist"), insist);
    // Tab then leads to the choices, and a stray Enter makes neither.
    if (isNews) Object.assign(trouble, { tabIndex: -1 }).focus();
  });
}

function savingOf(editor) {
  if (editor.trouble) return "Not saved";
  if (editor.following) return "Following…";
  if (!editor.isSaved) return "Saving…";
  return editor.past.length || editor.future.length ? "Saved" : "";
}

export function showBoxes(desk, stage) {
  const [hasNewReasons, hasNewClasses] = [changeTest(), changeTest()];

  function reasonButton({ text, box, frame }) {
    const onclick = () => {
      const [x, y, width, height] = box;
      desk.seek(frame);
      stage.zoomTo({ x, y, width, height });
    };
    return box ? html("button", { onclick }, text) : html("p", {}, text);
  }

  function classButton(name, index) {
    const swatch = html("i");
    swatch.style.background = colourOf(name, desk.classes);
    const key = index < 9 ? [html("kbd", {}, index + 1)] : [];
    const properties = { onclick: () => desk.chooseClass(name), ariaPressed: name === desk.label };
    return html("button", properties, swatch, html("span", {}, name), ...key);
  }

  $("#new-class").onkeydown = ({ key, target, isComposing }) => {
    if (isComposing || (key !== "Enter" && key !== "Escape")) return;
    if (key === "Enter" && target.value.trim()) desk.chooseClass(target.value.trim());
    target.value = "";
    $("#stage").focus();
  };

  desk.addEventListener("change", () => {
    const { editor } = desk;
    const reasons = editor?.sheet.reasons ?? [];
    if (hasNewReasons(JSON.stringify(reasons)))
      $("#reasons").replaceChildren(...reasons.map(reasonButton));
    $("#why").hidden = !reasons.length;
    if (hasNewClasses(desk.classes, desk.label))
      $("#classes").replaceChildren(...desk.classes.map(classButton));
    const [boxes, suggested] = editor
      ? [editor.boxes, editor.suggestions].map((all) => editor.inFrame(all).length)
      : [];
    setText(
      $("#counts"),
      editor ? `${boxes}${suggested ? `, and ${suggested} suggested` : ""}` : "",
    );
    setText($("#selection"), describe(editor?.selected));
  });
}

function describe(box) {
  if (!box) return "Drag on the picture to draw one.";
  const [x, y, width, height] = [box.x, box.y, box.width, box.height].map(Math.round);
  return `${box.track ? `#${box.track} ` : ""}${box.label}: ${width}×${height} at ${x}, ${y}`;
}

export function showActivity(desk) {
  const isLabelling = desk.job === "label";
  setText($("#background h3"), isLabelling ? "Model" : "Output");

  function resting() {
    if (!isLabelling && desk.activity.problems.length) return "";
    if (!isLabelling) return desk.isActivityOld ? "Waiting for the latest edit" : "Up to date.";
    const checked = desk.rows.filter((row) => row.state === "checked").length;
    return checked < 5
      ? "Box every object in a picture, then press Enter. Five pictures are enough to begin."
      : `Learns from the ${counted(checked, "checked picture")}, and suggests boxes on the rest.`;
  }

  desk.addEventListener("change", () => {
    const { doing, done, problems, notes } = desk.activity;
    const progress = $("progress");
    setText($("#doing"), doing || resting());
    progress.hidden = !doing;
    if (done === null) progress.removeAttribute("value");
    else progress.value = done;
    setText($("#problems"), problems.join("\n"));
    $("details").hidden = !notes.length;
    setText($("details pre"), notes.join("\n"));
  });
}
