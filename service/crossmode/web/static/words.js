// How names, numbers and times are written.

const LABELS = new Map(
  Object.entries({
    x: "Measurements (X)",
    y: "Scores (Y)",
    cv: "Cross-validation",
    where: "Keep only some rows",
    missing: "Missing values",
    alpha_y: "Alpha for Y",
    fisher_z: "Fisher's z",
    r2: "R²",
    r: "Correlation (r)",
    auc: "AUC",
    fdr: "False discovery rate",
  }),
);

export const labelOf = (name) =>
  LABELS.get(name) ?? name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());

export const whole = (number) => number.toLocaleString("en");

export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

export const shapeOf = (dataset) =>
  `${count(dataset.n_rows, "row")} × ${count(dataset.n_columns, "column")}`;

export const titleOf = (job) => job.name || labelOf(job.spec.analysis ?? job.kind);

export const when = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log10(size || 1) / 3));
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** Any JSON value, in short. A fraction keeps four significant digits. */
export function brief(value, mostItems = 12) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") {
    if (Number.isInteger(value) || Math.abs(value) >= 1000) return String(Math.round(value));
    return Math.abs(value) < 1e-4 ? value.toExponential(2) : String(Number(value.toPrecision(4)));
  }
  if (Array.isArray(value)) {
    const rest = value.length > mostItems ? ` and ${whole(value.length - mostItems)} more` : "";
    return (
      value
        .slice(0, mostItems)
        .map((item) => brief(item))
        .join(", ") + rest
    );
  }
  if (typeof value === "string") return value;
  const given = Object.entries(value).filter(([, each]) => each !== null);
  return given.map(([name, each]) => `${name}: ${brief(each)}`).join("; ");
}

/** How to write a column's numbers: all to the same decimal place, unless that would hide one. */
export function numberStyle(numbers) {
  if (numbers.every(Number.isInteger)) return String;
  const largest = Math.max(...numbers.map(Math.abs));
  const places = Math.min(6, Math.max(2, 3 - Math.floor(Math.log10(largest))));
  const isHidden = (number) => number !== 0 && Math.abs(number) < 10 ** -places;
  return (number) => (isHidden(number) ? number.toExponential(1) : number.toFixed(places));
}
