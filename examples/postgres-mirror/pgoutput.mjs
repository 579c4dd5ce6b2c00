// Decodes version 1 of PostgreSQL's logical replication messages. Every value stays text.

class Message {
  #at = 0;

  constructor(bytes) {
    this.bytes = bytes;
  }

  take(length) {
    return this.bytes.subarray(this.#at, (this.#at += length));
  }

  letter() {
    return this.take(1).toString();
  }

  name() {
    return this.take(this.bytes.indexOf(0, this.#at) + 1 - this.#at)
      .toString()
      .slice(0, -1);
  }

  /** `read` is called once for each column. */
  columns(read) {
    return Array.from({ length: this.take(2).readInt16BE() }, read);
  }
}

function columnNames(message) {
  message.name(); // The schema.
  message.name(); // The table.
  message.take(1); // Its replica identity.
  return message.columns(() => {
    message.take(1); // Flags.
    const name = message.name();
    message.take(8); // The type.
    return name;
  });
}

/** A large value that an update leaves alone is not sent again, so it comes from `old`. */
function rowOf(message, names, old) {
  const entries = message.columns((_, index) => {
    const [name, kind] = [names[index], message.letter()];
    if (kind === "u") return [name, old[name]];
    return [name, kind === "n" ? null : message.take(message.take(4).readInt32BE()).toString()];
  });
  return Object.fromEntries(entries);
}

/** For one table with REPLICA IDENTITY FULL. An insert has no `before`, and a delete no `after`. */
export function* rowChanges(messages) {
  let names;
  for (const bytes of messages) {
    const message = new Message(bytes);
    const type = message.letter();
    if (type === "T") throw new Error("The table was truncated. Start a new mirror.");
    if (!"RIUD".includes(type)) continue;
    message.take(4); // The table's id.
    if (type === "R") {
      names = columnNames(message);
      continue;
    }
    if (type !== "I" && message.letter() !== "O") throw new Error("The table needs REPLICA IDENTITY FULL.");
    const before = type === "I" ? undefined : rowOf(message, names);
    if (type !== "D") message.take(1); // "N", for the new row.
    yield { before, after: type === "D" ? undefined : rowOf(message, names, before) };
  }
}
