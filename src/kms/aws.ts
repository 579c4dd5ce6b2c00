// AWS KMS, called as Iceberg's own client calls it, so that each unwraps the other's keys.
import type { KMSClient } from "@aws-sdk/client-kms";
import { present, UnsupportedFeatureError } from "../errors.js";
import { withoutVersionWarning } from "../storage/aws-sdk.js";
import { Agents } from "../storage/http/agents.js";
import { getOrCreate } from "../util/collections.js";
import type { Kms } from "./options.js";

export async function awsKms(): Promise<Kms & { close(): void }> {
  const sdk = await import("@aws-sdk/client-kms").catch(() => {
    throw new UnsupportedFeatureError("AWS KMS needs its client: npm install @aws-sdk/client-kms");
  });
  const agents = new Agents();
  const requestHandler = { httpAgent: agents.httpAgent, httpsAgent: agents.httpsAgent };
  const clients = new Map<string | undefined, KMSClient>();
  const clientFor = (keyId: string): KMSClient => {
    // A key answers only in its own region, which its ARN names.
    const region = /^arn:[\w-]+:kms:([a-z\d-]+):/.exec(keyId)?.[1];
    return getOrCreate(clients, region, () =>
      withoutVersionWarning(() => new sdk.KMSClient({ region, requestHandler })),
    );
  };
  return {
    async wrapKey(key, keyId) {
      const command = new sdk.EncryptCommand({ KeyId: keyId, Plaintext: key });
      return present((await clientFor(keyId).send(command)).CiphertextBlob);
    },
    async unwrapKey(wrapped, keyId) {
      const command = new sdk.DecryptCommand({ KeyId: keyId, CiphertextBlob: wrapped });
      return present((await clientFor(keyId).send(command)).Plaintext);
    },
    close: () => {
      agents.close();
    },
  };
}
