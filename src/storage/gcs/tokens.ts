// Where Google Cloud Storage is, and what lets us in.
import { invalidOption, messageOf, StorageError, UnsupportedFeatureError } from "../../errors.js";
import type { GcsAccess, GcsOptions } from "./options.js";

const GOOGLE = "https://storage.googleapis.com";
const SCOPE = "https://www.googleapis.com/auth/devstorage.read_write";

export interface Service {
  /** Undefined for Google's own, and for an emulator. */
  readonly endpoint: string | undefined;
  readonly url: string;
  /** Empty where none is needed. */
  readonly token: () => Promise<string>;
}

/** The library keeps a token until shortly before it expires. */
async function googleTokens(): Promise<Service["token"]> {
  const { GoogleAuth } = await import("google-auth-library").catch(() => {
    throw new UnsupportedFeatureError(
      "Google Cloud Storage needs a library to sign in: npm install google-auth-library",
    );
  });
  const auth = new GoogleAuth({ scopes: SCOPE });
  return async () => {
    try {
      return (await auth.getAccessToken()) ?? "";
    } catch (error) {
      // A parser's words would quote the key file.
      const reason =
        error instanceof SyntaxError
          ? "the key file is not valid JSON"
          : messageOf(error).split(/\.?\n|\. /)[0];
      throw new StorageError(
        "ACCESS_DENIED",
        `Google gave no token: ${reason ?? ""}. Set GOOGLE_APPLICATION_CREDENTIALS, or run gcloud auth application-default login`,
      );
    }
  };
}

export async function findService(
  options: GcsOptions,
  access: GcsAccess,
  env = process.env,
): Promise<Service> {
  const emulator = options.endpoint === undefined ? env.STORAGE_EMULATOR_HOST || undefined : undefined;
  const endpoint = options.endpoint ?? access.endpoint;
  const given = emulator?.replace(/^(?!https?:\/\/)/, "http://") ?? endpoint ?? GOOGLE;
  const url = given.replace(/(\/storage\/v1)?\/*$/, "");
  if (access.token === undefined && options.endpoint === undefined && !emulator && url !== GOOGLE)
    throw new UnsupportedFeatureError(
      `The catalog names the endpoint ${url}, but gives no token. To send your own there, set gcs.endpoint`,
    );
  const token = access.token ?? options.token ?? (emulator ? "" : await googleTokens());
  if (typeof token === "string" && /[^!-~]/.test(token.trim()))
    throw invalidOption("The token for GCS holds a blank or a character that HTTP cannot carry");
  if (!URL.canParse(url)) throw invalidOption("STORAGE_EMULATOR_HOST must be such as localhost:4443");
  return { endpoint, url, token: typeof token === "string" ? () => Promise.resolve(token.trim()) : token };
}
