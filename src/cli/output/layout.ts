// Aligned text for people.
import type { Row } from "../../api/types/values.js";
import { displayWidth, escapeControls } from "./text.js";
import { cellText } from "./values.js";

/** A longer cell pushes its neighbours aside in its own line. Nothing is ever cut off. */
const MAX_COLUMN_WIDTH = 48;

interface Column {
  readonly name: string;
  readonly width: number;
  readonly alignsRight: boolean;
}

function shown(value: unknown): string {
  return escapeControls(cellText(value));
}

function isNumeric(value: unknown): boolean {
  // Decimals come as text.
  if (typeof value === "string") return /^-?\d+(\.\d+)?$/.test(value);
  return value === null || typeof value === "number" || typeof value === "bigint";
}

/** Takes its widths from the first rows, so that the rest can be streamed. */
export class TextTable {
  readonly #columns: readonly Column[];

  constructor(firstRows: readonly Row[]) {
    this.#columns = Object.keys(firstRows[0] ?? {}).map((name) => {
      const values = firstRows.map((row) => row[name]);
      const widest = values.reduce<number>((width, value) => Math.max(width, displayWidth(shown(value))), 1);
      const width = Math.max(displayWidth(shown(name)), Math.min(widest, MAX_COLUMN_WIDTH));
      return { name, width, alignsRight: values.every(isNumeric) };
    });
  }

  heading(): string[] {
    return [this.#line(({ name }) => name), this.#line(({ width }) => "-".repeat(width))];
  }

  body(rows: readonly Row[]): string[] {
    return rows.map((row) => this.#line(({ name }) => row[name]));
  }

  #line(valueOf: (column: Column) => unknown): string {
    const cells = this.#columns.map((column, index) => {
      const text = shown(valueOf(column));
      const padding = " ".repeat(Math.max(0, column.width - displayWidth(text)));
      if (column.alignsRight) return padding + text;
      return index === this.#columns.length - 1 ? text : text + padding;
    });
    return cells.join("  ");
  }
}

export function tableLines(rows: readonly Row[]): string[] {
  const table = new TextTable(rows);
  return [...table.heading(), ...table.body(rows)];
}

/** One fact a line. Undefined ones are left out, and a list reads as prose. */
export function factLines(facts: Row): string[] {
  const entries = Object.entries(facts).filter(([, value]) => value !== undefined);
  const width = Math.max(...entries.map(([name]) => name.length));
  return entries.map(([name, value]) => {
    const text = Array.isArray(value) ? value.map(cellText).join(", ") || "none" : cellText(value);
    return `${name.padEnd(width)}  ${text}`;
  });
}
