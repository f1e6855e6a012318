// Building elements. Children are added as text, so no name is ever read as HTML.

export const $ = (selector) => document.querySelector(selector);

export function html(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// Screen readers announce a status whenever it is set, changed or not.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Returns a test of whether any of its arguments differs from the last call's.
export function changeTest() {
  let last = [];
  return (...values) => {
    const changed = values.some((value, at) => value !== last[at]);
    last = values;
    return changed;
  };
}

export function counted(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

// No class is amber, the colour of suggestions, nor white, that of boxes kept visible or ignored.
const HUES = [140, 200, 320, 265, 175, 5, 85, 230, 290];

export function colourOf(label, classes) {
  return `hsl(${HUES[Math.max(classes.indexOf(label), 0) % HUES.length]} 85% 62%)`;
}
