import type { Parameters } from "../sql/parameters.js";
import type { Action, Clause } from "../sql/tree.js";
import type { TableStore } from "../table/snapshot.js";
import type { WriteResult } from "../write/result.js";
import { toAssignments, toCondition, toInput } from "./arguments.js";
import { checkOptions } from "./options.js";
import type { Runner, WriteCall } from "./runner.js";
import type { Source, SqlText } from "./types/values.js";
import type { Assignments, StagedWrite, WriteOptions } from "./types/writing.js";

interface Draft {
  readonly runner: Runner;
  readonly store: TableStore;
  readonly source: Source;
  readonly on: SqlText;
  /** Parameters arrive last, so a clause waits for them. */
  readonly clauses: readonly ((parameters: Parameters) => Clause)[];
}

/** A MERGE under construction: the target is `t`, the source `s`. Each clause gives a new builder, and the first true clause wins. */
export class MergeBuilder {
  readonly #draft: Draft;

  /** @internal */
  constructor(draft: Draft) {
    this.#draft = draft;
  }

  /** `WHEN MATCHED THEN UPDATE SET …`. */
  whenMatchedUpdate(set: Assignments, condition?: SqlText): MergeBuilder {
    return this.#with("matched", condition, (parameters) => toAssignments(set, parameters));
  }

  /** `UPDATE SET *`: every column from the source's of its name. */
  whenMatchedUpdateAll(condition?: SqlText): MergeBuilder {
    return this.#with("matched", condition, () => ({ kind: "star" }));
  }

  /** `WHEN MATCHED THEN DELETE`. */
  whenMatchedDelete(condition?: SqlText): MergeBuilder {
    return this.#with("matched", condition, () => ({ kind: "delete" }));
  }

  /** `WHEN NOT MATCHED THEN INSERT …`. A column that is left out gets its default, or NULL. */
  whenNotMatchedInsert(values: Assignments, condition?: SqlText): MergeBuilder {
    return this.#with("notMatched", condition, (parameters) => toAssignments(values, parameters));
  }

  /** `INSERT *`: every column from the source's of its name. */
  whenNotMatchedInsertAll(condition?: SqlText): MergeBuilder {
    return this.#with("notMatched", condition, () => ({ kind: "star" }));
  }

  /** Updates the table's rows that no source row matches. It sees only `t`. */
  whenNotMatchedBySourceUpdate(set: Assignments, condition?: SqlText): MergeBuilder {
    return this.#with("notMatchedBySource", condition, (parameters) => toAssignments(set, parameters));
  }

  /** Deletes the table's rows that no source row matches. It sees only `t`. */
  whenNotMatchedBySourceDelete(condition?: SqlText): MergeBuilder {
    return this.#with("notMatchedBySource", condition, () => ({ kind: "delete" }));
  }

  /** Runs the merge and commits it. */
  async execute(options: WriteOptions = {}): Promise<WriteResult> {
    checkOptions("a write", options);
    return this.#draft.runner.execute(options, (parameters) => this.#call(parameters));
  }

  /** Writes the merge's files, and leaves the commit to the caller. */
  async stage(options: WriteOptions = {}): Promise<StagedWrite> {
    checkOptions("a write", options);
    return this.#draft.runner.stage(options, (parameters) => this.#call(parameters));
  }

  #with(
    kind: Clause["kind"],
    condition: SqlText | undefined,
    action: (parameters: Parameters) => Action,
  ): MergeBuilder {
    const clause = (parameters: Parameters): Clause => ({
      kind,
      action: action(parameters),
      condition: toCondition(condition, parameters),
    });
    return new MergeBuilder({ ...this.#draft, clauses: [...this.#draft.clauses, clause] });
  }

  #call(parameters: Parameters): WriteCall {
    const { store, source, on, clauses } = this.#draft;
    return {
      target: store,
      statement: {
        operation: "MERGE",
        targetAlias: "t",
        source: { input: toInput(source, parameters), alias: "s" },
        on: parameters.expression(on),
        clauses: clauses.map((clause) => clause(parameters)),
      },
    };
  }
}
