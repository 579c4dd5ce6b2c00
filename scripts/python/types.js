// Writes the Python package's options and results from the library's own types, so that they cannot drift apart.
import path from "node:path";
import ts from "typescript";

const OPTIONS = [
  ...["ConnectOptions", "OpenTableOptions", "CreateTableOptions", "CatalogTableOptions", "DropOptions"],
  ...["WriteOptions", "UpsertOptions", "OverwriteOptions", "UpdateOptions", "DeleteOptions", "EraseOptions"],
  ...["Alteration", "AlterOptions", "ScriptOptions", "QueryOptions", "ScanOptions", "ChangesOptions"],
  ...[
    "DescribeOptions",
    "HistoryOptions",
    "VerifyOptions",
    "CompactOptions",
    "VacuumOptions",
    "RestoreOptions",
  ],
  "FileSource",
];
const RESULTS = [
  ...[
    "WriteResult",
    "ScriptStep",
    "CompactResult",
    "VacuumResult",
    "RestoreResult",
    "EraseResult",
    "VerifyResult",
  ],
  ...["DropResult", "TableDescription", "HistoryEntry", "CommitMark", "Progress"],
];

/** By the TypeScript that declares an option: the types that Python has its own forms of. */
const OWN_FORMS = {
  Source: "Source",
  Version: "Version",
  Duration: "str | timedelta",
  "Readonly<Record<string, Source>>": "Mapping[str, Source]",
  KmsOption: "str | Mapping[str, str]",
};
/** Python's caller presses Ctrl-C, and gives a file's path apart. */
const LEFT_OUT = ["signal", "path", "credential"];
const PATHS = ["tempDir", "config", "location"];
const MOST_LITERALS = 8;

const snakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const fieldName = (name) => (name === "from" ? "from_" : snakeCase(name));
const capitalized = (name) => name[0].toUpperCase() + name.slice(1);

class Printer {
  /** By name, each after those that it uses. */
  classes = new Map();

  constructor(checker, isResult) {
    Object.assign(this, { checker, isResult });
  }

  #docOf(symbol) {
    const text = ts.displayPartsToString(symbol?.getDocumentationComment(this.checker) ?? []);
    const own = text.replace(/`[^`]*`/g, (code) => code.replace(/\b[a-z]+[A-Z]\w*/g, snakeCase));
    return own ? [`    """${own.replaceAll("\\", "\\\\").replace(/"$/, '" ')}"""`] : [];
  }

  #unionOf(type, place) {
    const { Undefined, BooleanLiteral } = ts.TypeFlags;
    const members = type.types.filter((own) => !(own.flags & Undefined));
    const words = members.filter((own) => own.isStringLiteral());
    const literal =
      words.length > MOST_LITERALS ? "str" : `Literal[${words.map(({ value }) => `"${value}"`).join(", ")}]`;
    // Of the functions, only a call's own callbacks can reach the engine.
    const others = members.filter(
      (own) => !words.includes(own) && (members.length === 1 || own.getCallSignatures().length === 0),
    );
    const texts = others.map((own) => (own.flags & BooleanLiteral ? "bool" : this.#typeOf(own, place)));
    return [...new Set([...(words.length > 0 ? [literal] : []), ...texts])].join(" | ");
  }

  /** `place` is the class and the field that it is the type of. */
  #typeOf(type, place) {
    const { checker, isResult } = this;
    const { flags } = type;
    if (flags & ts.TypeFlags.Boolean) return "bool";
    if (type.isUnion()) return this.#unionOf(type, place);
    if (flags & ts.TypeFlags.StringLike) return "str";
    if (flags & ts.TypeFlags.Number) return /Share$|^timings$/.test(place.field) ? "float" : "int";
    if (flags & ts.TypeFlags.BigInt) return "int";
    if (flags & ts.TypeFlags.Unknown) return "Any";
    const name = type.aliasSymbol?.name ?? type.symbol.name;
    if (name === "Sql") return "Sql";
    if (name === "Date") return "datetime";
    if (checker.isArrayType(type))
      return `${isResult ? "list" : "Sequence"}[${this.#typeOf(checker.getTypeArguments(type)[0], place)}]`;
    const [call] = type.getCallSignatures();
    if (call) return `Callable[[results.${checker.getTypeOfSymbol(call.parameters[0]).symbol.name}], object]`;
    const values = place.field === "timings" ? checker.getNumberType() : type.getStringIndexType();
    if (values) return `${isResult ? "dict" : "Mapping"}[str, ${this.#typeOf(values, place)}]`;
    return this.addClass(
      type,
      type.isClassOrInterface() ? name : place.owner + capitalized(place.field).replace(/s$/, ""),
    );
  }

  #fieldOf(owner, symbol) {
    const [field, isOptional] = [symbol.name, Boolean(symbol.flags & ts.SymbolFlags.Optional)];
    const own = this.isResult
      ? undefined
      : PATHS.includes(field)
        ? "str | PathLike[str]"
        : OWN_FORMS[symbol.declarations[0].type.getText()];
    const type = own ?? this.#typeOf(this.checker.getTypeOfSymbol(symbol), { owner, field });
    const text = this.isResult
      ? `${type}${isOptional ? " | None = None" : ""}`
      : isOptional
        ? `${type} | None`
        : `Required[${type}]`;
    return [`    ${fieldName(field)}: ${text}`, ...this.#docOf(symbol)];
  }

  addClass(type, name) {
    if (this.classes.has(name)) return name;
    const fields = type.getProperties().filter((symbol) => this.isResult || !LEFT_OUT.includes(symbol.name));
    const head = this.isResult
      ? `@dataclass(frozen=True, kw_only=True)\nclass ${name}:`
      : `class ${name}(TypedDict, total=False):`;
    const lines = [
      head,
      ...this.#docOf(type.symbol),
      ...fields.flatMap((symbol) => this.#fieldOf(name, symbol)),
    ];
    this.classes.set(name, lines.join("\n"));
    return name;
  }
}

const HEADERS = {
  options: `"""The options of each call. The build writes this file from the library's types."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from os import PathLike
from typing import Any, Literal, Required, TypedDict

from . import results
from ._values import Source, Sql, Version`,
  results: `"""What the calls return. The build writes this file from the library's types."""

from dataclasses import dataclass
from typing import Any, Literal`,
};

/** By file name. */
export function pythonTypes(root) {
  const entry = path.join(root, "dist/modules/index.d.ts");
  const program = ts.createProgram([entry], { strict: true, module: ts.ModuleKind.NodeNext, types: [] });
  const checker = program.getTypeChecker();
  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)));
  const typeNamed = (name) =>
    checker.getDeclaredTypeOfSymbol(checker.getAliasedSymbol(exported.find((own) => own.name === name)));
  const fileOf = (module, names) => {
    const printer = new Printer(checker, module === "results");
    for (const name of names) printer.addClass(typeNamed(name), name);
    return [`${module}.py`, `${[HEADERS[module], ...printer.classes.values()].join("\n\n\n")}\n`];
  };
  return new Map([fileOf("options", OPTIONS), fileOf("results", RESULTS)]);
}
