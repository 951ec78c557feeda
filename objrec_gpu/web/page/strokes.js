// The strokes of a sketch as SVG. A stroke is { tool, points }; the tool "clear" hides all before it, and can be undone.

export const SIDE = 512;

export const visible = (strokes) => strokes.slice(strokes.findLastIndex((stroke) => stroke.tool === "clear") + 1);

export const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);

/** An arc's points are its two ends and then one that it passes through. */
export function pathOf({ tool, points }) {
  const [start, end, through] = points;
  if (tool !== "arc" || !through) return `M${points.join("L")}`;
  const [ax, ay, bx, by] = [start[0] - through[0], start[1] - through[1], end[0] - through[0], end[1] - through[1]];
  const cross = ax * by - ay * bx;
  const radius = (Math.hypot(ax, ay) * Math.hypot(bx, by) * distance(start, end)) / Math.abs(2 * cross);
  if (!(radius < 8 * SIDE)) return `M${start}L${end}`;
  const isLarge = ax * bx + ay * by > 0;
  return `M${start}A${radius.toFixed(2)},${radius.toFixed(2)} 0 ${Number(isLarge)} ${Number(cross < 0)} ${end}`;
}

export function sketchFile(strokes) {
  const lines = [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${SIDE}" height="${SIDE}" viewBox="0 0 ${SIDE} ${SIDE}"`,
    '     fill="none" stroke="black" stroke-width="3" stroke-linecap="round" stroke-linejoin="round">',
    ...visible(strokes).map((stroke) => `  <path d="${pathOf(stroke)}"/>`),
    "</svg>\n",
  ];
  return new File([lines.join("\n")], "sketch.svg", { type: "image/svg+xml" });
}
