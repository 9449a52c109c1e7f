import { expect, onTestFinished, test } from "vitest";
import { startMariaDb } from "../../scripts/platforms/mariadb.ts";
import { runTask } from "../jobs/project.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { rawApi } from "./setup.ts";

const PIPELINE = `
name: orders
params: { id: { type: number, default: 9007199254740993 } }
tasks:
  create:
    sql:
      connection: shop
      query:
        - create table orders (id bigint, doc json)
        - insert into orders values (9007199254740992, '{}')
  insert:
    needs: [create]
    sql:
      connection: shop
      query: insert into orders values (?, ?)
      values: ["{{ params.id }}", { id: "{{ params.id }}" }]
  job:
    needs: [insert]
    sql: { connection: shop, query: "select * from orders where id = ?", values: ["{{ params.id }}"] }
`;

test("MariaDB is given every digit, and gives them back from a JSON cell", async () => {
  const database = await startMariaDb();
  onTestFinished(() => database.stop());
  const box = await startTestSignalbox({
    files: {
      "signalbox.yml": "connections: { shop: { type: mysql, url: { env: SHOP_URL } } }",
      "pipelines/orders.yml": PIPELINE,
    },
    env: { SHOP_URL: database.url },
  });
  onTestFinished(() => box.stop());
  const { runId } = await runTask(box, "orders");
  expect(await rawApi(box, "GET", `/v1/runs/${runId}`)).toContain(
    '"output":[{"id":"9007199254740993","doc":{"id":9007199254740993}}]',
  );
});
