// The benchmark's tables on MinIO, which the environment names.
import {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
} from "@aws-sdk/client-s3";
import { BUCKET as Bucket, s3Client } from "../../interop/servers/minio.js";
import { SCHEMA } from "./orders.js";
import { withLake } from "./tables.js";

const send = (command) => s3Client(process.env.AWS_ENDPOINT_URL).send(command);

async function objectsUnder(Prefix) {
  return (await send(new ListObjectsV2Command({ Bucket, Prefix }))).Contents;
}

/** The result is plain data, for `restoreS3Table`. */
export async function loadS3Table(format, orders) {
  const [location, prefix] = [`s3://${Bucket}/${format}`, `${format}/`];
  await withLake(async (lake) => {
    const table = await lake.createTable(location, { format, schema: SCHEMA });
    for (const file of orders.files) await table.append(file);
  });
  const objects = await objectsUnder(prefix);
  const pointers = [];
  for (const { Key } of objects.filter(({ Key }) => /\/(version-hint\.text|_last_checkpoint)$/.test(Key)))
    pointers.push({
      Key,
      Body: await (await send(new GetObjectCommand({ Bucket, Key }))).Body.transformToString(),
    });
  const sizeBytes = objects.reduce((total, { Size }) => total + Size, 0);
  return { location, prefix, keys: objects.map(({ Key }) => Key), pointers, sizeBytes };
}

export async function restoreS3Table({ prefix, keys, pointers }) {
  for (const { Key } of await objectsUnder(prefix))
    if (!keys.includes(Key)) await send(new DeleteObjectCommand({ Bucket, Key }));
  for (const pointer of pointers) await send(new PutObjectCommand({ Bucket, ...pointer }));
}
