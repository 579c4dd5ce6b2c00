// What the manual's code may use without declaring it. names.js gives the values.
declare const connect: typeof import("lakemerge").connect;
declare const sql: typeof import("lakemerge").sql;
declare const lake: import("lakemerge").Lake;
declare const orders: import("lakemerge").Table;
declare const source: import("lakemerge").Source;
declare const events: import("lakemerge").StreamEvent[];
declare const id: number;
declare const token: string;
