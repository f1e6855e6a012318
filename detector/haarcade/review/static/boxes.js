// The geometry of boxes, in the picture's pixels. A box is never changed: an edit makes another.

const SMALLEST = 4;

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export const holds = (box, x, y) =>
  x >= box.x && y >= box.y && x <= box.x + box.width && y <= box.y + box.height;

export function between(left, top, right, bottom) {
  const [x, y] = [Math.min(left, right), Math.min(top, bottom)];
  return { x, y, width: Math.abs(right - left), height: Math.abs(bottom - top) };
}

// Returns the box at a new place, of some size and with some of it in the picture.
export function placed(box, place, size) {
  const rounded = (value) => Math.round(value * 100) / 100;
  const moved = { ...box };
  for (const [start, side] of [
    ["x", "width"],
    ["y", "height"],
  ]) {
    moved[side] = rounded(clamp(place[side], SMALLEST, 2 * size[side]));
    moved[start] = rounded(clamp(place[start], SMALLEST - moved[side], size[side] - SMALLEST));
  }
  // The face has not moved, so its landmarks stand for as long as the box holds them.
  const points = box.landmarks ?? [];
  const fit = points.every((x, at) => at % 2 || holds(moved, x, points[at + 1]));
  return { ...moved, landmarks: fit ? points : [] };
}

// A handle is -1, 0 or 1 across and down: which edges it drags. 0, 0 drags all four.
export function dragged(box, [across, down], dx, dy) {
  const moves = (handle, edge) => handle === edge || !(across || down);
  return between(
    box.x + dx * moves(across, -1),
    box.y + dy * moves(down, -1),
    box.x + box.width + dx * moves(across, 1),
    box.y + box.height + dy * moves(down, 1),
  );
}
