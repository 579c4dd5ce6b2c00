// A user's program. check-package.js compiles and runs it against the installed package.
import { connect, sql, type WriteResult } from "lakemerge";

interface Order {
  id: bigint;
  status: string;
}

const lake = await connect();
for (const format of ["iceberg", "delta"] as const) {
  const orders = await lake.createTable<Order>(format, { format, schema: "id BIGINT, status VARCHAR" });
  await orders.upsert([{ id: 1n, status: "new" }], { key: ["id"] });
  const result: WriteResult = await orders.update({ set: { status: "paid" }, where: sql`id = ${1}` });
  for await (const order of orders.scan()) {
    // @ts-expect-error Rows have their declared type, not `any`.
    order.id satisfies string;
    console.log(`${format} ${result.updated} ${order.status}`);
  }
}
await lake.close();
