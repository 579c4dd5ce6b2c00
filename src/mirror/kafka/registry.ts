// A schema registry with Confluent's API, and the framing of the records that refer to it.
import { unescape } from "node:querystring";
import { Transport } from "../../catalogs/http/transport.js";
import { invalidOption, messageOf } from "../../errors.js";
import { AvroCompiler, type AvroReader } from "../../sources/avro-values.js";
import type { ConnectSchema } from "../../streaming/debezium/connect-schema.js";
import { connectSchemaOf, withStoredTypes } from "./avro-connect.js";

/** A zero, which no JSON starts with, and the schema's id. */
export const FRAME_BYTES = 5;
const MAX_REFERENCES = 100;

export type RegisteredSchema =
  | { readonly kind: "avro"; readonly reader: AvroReader; readonly connect: ConnectSchema | undefined }
  | { readonly kind: "json" }
  /** Its records are bad events. */
  | { readonly kind: "unreadable"; readonly reason: string };

interface SchemaAnswer {
  readonly schema?: string;
  readonly schemaType?: string;
  readonly references?: readonly { readonly subject: string; readonly version: number }[];
}

export function schemaIdOf(bytes: Buffer | null): number | undefined {
  return bytes && bytes.length >= FRAME_BYTES && bytes[0] === 0 ? bytes.readUInt32BE(1) : undefined;
}

function compiled(texts: readonly string[]): RegisteredSchema {
  try {
    const schemas = texts.map((text) => withStoredTypes(JSON.parse(text)));
    const compiler = new AvroCompiler(false);
    const reader = schemas.map((schema) => compiler.compile(schema)).at(-1) as AvroReader;
    return {
      kind: "avro",
      reader,
      connect: texts.some((text) => text.includes('"connect.name"')) ? connectSchemaOf(schemas) : undefined,
    };
  } catch (error) {
    return { kind: "unreadable", reason: messageOf(error) };
  }
}

export class SchemaRegistry {
  readonly #transport = new Transport("The schema registry");
  readonly #schemas = new Map<number, RegisteredSchema>();
  readonly #base: string;
  readonly #headers: Record<string, string> = {
    accept: "application/vnd.schemaregistry.v1+json, application/json",
  };

  constructor(uri: string) {
    if (!/^https?:\/\/([^/?#@]*@)?[^?#@]*$/i.test(uri) || !URL.canParse(uri))
      throw invalidOption(
        "schemaRegistry must be a URL such as https://user:password@host:8081, with special characters escaped",
      );
    const { origin, pathname, username, password } = new URL(uri);
    const secret = password === "" ? (process.env.SCHEMA_REGISTRY_PASSWORD ?? "") : unescape(password);
    const login = Buffer.from(`${unescape(username)}:${secret}`).toString("base64");
    this.#base = origin + pathname.replace(/\/+$/, "");
    if (username !== "") this.#headers.authorization = `Basic ${login}`;
    for (const own of [secret, login]) this.#transport.hide(own);
  }

  /** Once it has been loaded. */
  get(id: number): RegisteredSchema | undefined {
    return this.#schemas.get(id);
  }

  /** Fails unless it is a registry that answers. */
  async check(): Promise<void> {
    await this.#ask("subjects", true);
  }

  async load(id: number): Promise<void> {
    if (this.#schemas.has(id)) return;
    const answer = await this.#ask(`schemas/ids/${id}`);
    const { schema, schemaType = "AVRO" } = answer;
    if (schema === undefined) {
      // A wrong URL must not make every record a dead letter.
      await this.check();
      this.#schemas.set(id, { kind: "unreadable", reason: "the registry does not have it" });
    } else if (schemaType === "AVRO")
      this.#schemas.set(id, compiled(await this.#withReferences(answer, new Set())));
    else
      this.#schemas.set(
        id,
        schemaType === "JSON"
          ? { kind: "json" }
          : { kind: "unreadable", reason: `${schemaType} is not supported` },
      );
  }

  close(): void {
    this.#transport.close();
  }

  /** Each comes after those that it uses. */
  async #withReferences(
    { schema = "", references = [] }: SchemaAnswer,
    seen: Set<string>,
  ): Promise<string[]> {
    const texts: string[] = [];
    for (const { subject, version } of references) {
      const path = `subjects/${encodeURIComponent(subject)}/versions/${encodeURIComponent(version)}`;
      if (seen.has(path) || seen.add(path).size > MAX_REFERENCES) continue;
      texts.push(...(await this.#withReferences(await this.#ask(path, true), seen)));
    }
    return [...texts, schema];
  }

  async #ask(path: string, mustExist = false): Promise<SchemaAnswer> {
    const request = {
      method: "GET",
      url: new URL(`${this.#base}/${path}`),
      headers: this.#headers,
      body: undefined,
    };
    const response = await this.#transport.send(() => Promise.resolve(request), { repeatable: true });
    if (response.status === 404 && !mustExist) return {};
    if (response.status !== 200) throw this.#transport.failure(`give ${path}`, response);
    return response.json;
  }
}
