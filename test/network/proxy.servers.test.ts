import { createHash } from "node:crypto";
import dns from "node:dns";
import { once } from "node:events";
import { connect, isIP } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { startSampleOperator } from "../../sandbox/mds/operator.ts";
import { checkDatadog } from "../../src/interfaces/doctor/outbound.ts";
import { checkSlack } from "../../src/interfaces/doctor/slack/check.ts";
import { credentialsSchema } from "../../src/markets/mds/credentials.ts";
import { detectDialects } from "../../src/markets/mds/detect.ts";
import { openSession } from "../../src/markets/mds/session.ts";
import { exchange } from "../../src/markets/mds/transport.ts";
import { requestBytes } from "../../src/platform/http-client.ts";
import { useNetworkSettings } from "../../src/platform/network/outbound.ts";
import { slackClient } from "../../src/platform/slack/client.ts";
import { download, upload } from "../../src/platform/slack/files.ts";
import { connectDatadog } from "../../src/reports/metrics/client.ts";
import { runCli } from "../support/cli.ts";
import { startDatadog } from "../support/datadog.ts";
import { awsConnectionTo, LambdaStandIn } from "../support/platforms/lambda.ts";
import { WebServiceStandIn } from "../support/platforms/web-service.ts";
import { privateCa } from "../support/private-ca.ts";
import { startSquid, startTlsFront } from "../support/proxy.ts";
import { startTestSignalbox, writeFiles } from "../support/signalbox.ts";
import { startSlack } from "../support/slack.ts";

const NAMES = "socket events datadog mds lambda sts sso service plain code api nested"
  .split(" ")
  .map((name) => `${name}.test`);
const PASSWORD = "open@sesame";
let ca, squid, front, env, lookups;

beforeAll(async () => {
  ca = privateCa(NAMES);
  [squid, front] = await Promise.all([startSquid(NAMES, "etl", PASSWORD), startTlsFront(ca.server)]);
  const proxy = `http://etl:${encodeURIComponent(PASSWORD)}@${squid.host}`;
  env = { HTTPS_PROXY: proxy, http_proxy: proxy, SIGNALBOX_CA_FILE: ca.file };
  // As in a closed network, only the proxy can look up a name.
  const { lookup } = dns;
  lookups = vi
    .spyOn(dns, "lookup")
    .mockImplementation((host, ...rest) =>
      isIP(host) || host === "localhost"
        ? lookup(host, ...rest)
        : process.nextTick(rest.at(-1), noSuchHost(host)),
    );
});

afterAll(async () => {
  lookups.mockRestore();
  useNetworkSettings({});
  await Promise.all([squid.stop(), front.close()]);
  ca.remove();
});

const noSuchHost = (host) =>
  Object.assign(new Error(`ENOTFOUND ${host}`), { code: "ENOTFOUND", syscall: "getaddrinfo" });

async function start(options = {}) {
  const box = await startTestSignalbox({ servers: true, ...options, env: { ...env, ...options.env } });
  onTestFinished(() => box.stop());
  return box;
}

async function standIn(service) {
  await service.up();
  onTestFinished(() => service.down());
  return service;
}

async function expectTunnels(...names: string[]) {
  front.hangUp();
  for (const name of names) await expect.poll(squid.log).toContain(`200 CONNECT ${name}:${front.port}`);
}

const project = (tasks, connections = {}) => ({
  "signalbox.yml": JSON.stringify({ connections }),
  "pipelines/out.yml": JSON.stringify({ name: "out", tasks }),
});

/** Each task's error, or else its state. */
async function outcomes(box) {
  const { id } = await box.finished((await box.trigger("out")).id);
  return Object.values(await box.tasks(id)).map((task) => task.error ?? task.state);
}

test.each([
  ["socket", "socket.test"],
  ["http", "events.test"],
])("Slack works through the proxy in %s mode, with replies and files", async (mode, name) => {
  const slack = await startSlack({ mode });
  onTestFinished(() => slack.close());
  const origin = (slack.state.origin = front.serve(name, slack.url));
  const box = await start({ env: { ...slack.env, SLACK_API_URL: `${origin}/api/` } });
  if (mode === "http") slack.deliverTo(`${box.url}/slack/events`);
  else await expect.poll(async () => (await fetch(`${box.url}/readyz`)).status).toBe(200);
  await slack.as("U0ANA").command("/pipelines help");
  await slack.as("U0ANA").reply(/rerun/);

  const client = await slackClient(box.services);
  const id = await upload(client, { name: "a.txt", bytes: Buffer.from("hello") });
  const file = { id, name: "a.txt", size: 5, url_private: `${origin}/files/${id}/a.txt` };
  expect(String(await download(box.services, file, 100))).toBe("hello");
  await expectTunnels(name);
});

test("a proxy that allows Slack's API but not its socket is named by readiness and doctor", async () => {
  const slack = await startSlack();
  onTestFinished(() => slack.close());
  slack.state.origin = "https://unlisted.test";
  const box = await start({
    env: { ...slack.env, SLACK_API_URL: `${front.serve("socket.test", slack.url)}/api/` },
  });
  const refusal = /proxy \S+ refused to connect to unlisted.test:443/;
  await expect.poll(async () => (await fetch(`${box.url}/readyz`)).text()).toMatch(refusal);
  expect(JSON.stringify(await checkSlack(box.env, box.services.project))).toMatch(refusal);
});

test("a proxy may itself be reached over TLS", async () => {
  const service = await standIn(new WebServiceStandIn());
  const secure = createServer(ca.server, (client) =>
    pipeline(client, connect(Number(squid.host.split(":")[1]), "127.0.0.1"), client, () => {}),
  );
  await once(secure.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void secure.close());
  const HTTPS_PROXY = `https://etl:${PASSWORD}@localhost:${secure.address().port}`;
  useNetworkSettings({ ...env, HTTPS_PROXY });
  expect(await requestBytes(front.serve("nested.test", service.url), {})).toMatchObject({ status: 200 });
  await expectTunnels("nested.test");
});

test("Datadog works through the proxy", async () => {
  const datadog = await startDatadog();
  onTestFinished(() => datadog.close());
  const settings = { ...datadog.env, DD_URL: front.serve("datadog.test", datadog.env.DD_URL) };
  await start();
  await connectDatadog(settings).sendEvent({ title: "Hello", text: "there" });
  expect(datadog.events).toMatchObject([{ title: "Hello" }]);
  expect(await checkDatadog(settings)).toMatchObject({ state: "ok" });
  await expectTunnels("datadog.test");
});

test("an allowed MDS feed is read through the proxy, and another private one is still refused", async () => {
  const operator = await startSampleOperator();
  onTestFinished(() => operator.close());
  const origin = front.serve("mds.test", operator.origin);
  await start();
  const url = new URL(`${origin}/louisville`);
  const resolve = async () => [{ address: "127.0.0.1", family: 4 }];
  await expect(exchange({ url, headers: {} }, { allowHosts: [], resolve })).rejects.toThrow(
    /private address/,
  );
  const unknown = (host) => Promise.reject(noSuchHost(host));
  await expect(exchange({ url, headers: {} }, { allowHosts: [], resolve: unknown })).rejects.toThrow(
    /no such host.*mds\.allowHosts/,
  );
  expect(operator.requests).toEqual([]);

  const credentials = credentialsSchema.parse(operator.credentials);
  const gate = async () => async () => {};
  const session = openSession({ origin, credentials, allowHosts: ["mds.test"], resolve: unknown, gate });
  expect(await detectDialects(session, url.href, new Date(), 90)).toHaveProperty("trips.version");
  await expectTunnels("mds.test");
});

test("AWS works through the proxy, with keys, an assumed role and SSO", async () => {
  const [lambda, identity] = [await standIn(new LambdaStandIn()), await standIn(new WebServiceStandIn())];
  lambda.onStart = (job) => lambda.succeed(job, {});
  identity.other = ({ path }) => ({
    body: path.includes("federation")
      ? {
          roleCredentials: {
            accessKeyId: "from-sso",
            secretAccessKey: "dummy",
            sessionToken: "dummy",
            expiration: 4e12,
          },
        }
      : "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>from-sts</AccessKeyId><SecretAccessKey>dummy</SecretAccessKey></Credentials></AssumeRoleResult></AssumeRoleResponse>",
  });
  const endpoint = front.serve("lambda.test", lambda.url);
  const byProfile = (profile) => ({ type: "aws", region: "us-east-1", endpoint, profile });
  const connections = {
    keys: awsConnectionTo(endpoint),
    plain: awsConnectionTo(lambda.url.replace("127.0.0.1", "lambda.test")),
    role: byProfile("role"),
    sso: byProfile("sso"),
  };
  const tasks = Object.keys(connections).map((connection) => [
    connection,
    { lambda: { connection, function: "report" } },
  ]);
  const box = await start({ files: project(Object.fromEntries(tasks), connections) });
  const portal = "https://sso.test/start";
  await writeFiles(box.dir, {
    ".aws/config": [
      "[profile base]\naws_access_key_id=dummy\naws_secret_access_key=dummy",
      "[profile role]\nsource_profile=base\nrole_arn=arn:aws:iam::123456789012:role/etl",
      `[profile sso]\nsso_start_url=${portal}\nsso_region=us-east-1\nsso_account_id=123456789012\nsso_role_name=etl`,
    ].join("\n"),
    [`.aws/sso/cache/${createHash("sha1").update(portal).digest("hex")}.json`]:
      '{"accessToken":"dummy","expiresAt":"2099-01-01T00:00:00Z"}',
  });
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("HOME", box.dir);
  vi.stubEnv("AWS_CONFIG_FILE", join(box.dir, ".aws/config"));
  vi.stubEnv("AWS_SHARED_CREDENTIALS_FILE", join(box.dir, ".aws/credentials"));
  vi.stubEnv("AWS_EC2_METADATA_DISABLED", "true");
  vi.stubEnv("AWS_ENDPOINT_URL_STS", front.serve("sts.test", identity.url));
  vi.stubEnv("AWS_ENDPOINT_URL_SSO", front.serve("sso.test", identity.url));

  expect(await outcomes(box)).toEqual(Array(4).fill("succeeded"));
  const signers = lambda.calls.map(({ headers }) => /Credential=([\w-]+)/.exec(headers.authorization)[1]);
  expect(signers.sort()).toEqual(["dummy-id", "dummy-id", "from-sso", "from-sts"]);
  await expectTunnels("lambda.test", "sts.test", "sso.test");
  await expect.poll(squid.log).toMatch(/200 POST http:\/\/lambda.test/);
});

test("http tasks and a code task's fetch go through the proxy, whose password reaches no server or script", async () => {
  const service = await standIn(new WebServiceStandIn());
  const files = project({
    secure: { http: { url: `${front.serve("service.test", service.url)}/a`, json: {} } },
    plain: { http: `${service.url.replace("127.0.0.1", "plain.test")}/b` },
    local: { http: `${service.url}/c` },
    script: { script: "! env | grep -i _proxy" },
  });
  const code = `import { pipeline } from "signalbox";
    const get = async () => (await fetch("${front.serve("code.test", service.url)}/d")).json();
    export default pipeline({ name: "code" }, ({ task }) => void task("get", {}, get));`;
  const box = await start({ files: { ...files, "pipelines/code.ts": code } });
  expect(await outcomes(box)).toEqual(Array(4).fill("succeeded"));
  expect(await box.finished((await box.trigger("code")).id)).toMatchObject({ state: "succeeded" });
  expect(service.calls.map(({ path }) => path).sort()).toEqual(["/a", "/b", "/c", "/d"]);
  expect(service.calls.filter(({ headers }) => headers["proxy-authorization"])).toEqual([]);
  await expectTunnels("service.test", "code.test");
  await expect.poll(squid.log).toMatch(/200 GET http:\/\/plain.test:\d+\/b/);
  expect(squid.log()).not.toContain("/c\n");
});

test("the command line goes through the proxy, and names a refusal, a wrong password and an unknown CA", async () => {
  const box = await start();
  const server = { ...env, SIGNALBOX_URL: front.serve("api.test", box.url), SIGNALBOX_API_TOKEN: box.token };
  const today = (changes) => runCli({ ...server, ...changes }, "today");
  expect((await today({ SIGNALBOX_CA_FILE: undefined })).err).toMatch(/CA is unknown.*SIGNALBOX_CA_FILE/);
  expect((await today({ SIGNALBOX_URL: "https://other.test" })).err).toMatch(
    /proxy 127.* refused to connect to other.test:443 \(403/,
  );
  const wrong = await today({
    HTTPS_PROXY: `etl:hunter2@${squid.host}`,
    SIGNALBOX_URL: "https://api.test:1",
  });
  expect(wrong.err).toMatch(/407.*user and password/);
  expect(wrong.err).not.toContain("hunter2");
  expect(await today({})).toMatchObject({ code: 0 });
  await expectTunnels("api.test");
});

test("a write that the proxy turns away is known not to have run", async () => {
  const box = await start({ files: project({ post: { http: { url: "https://refused.test/", json: {} } } }) });
  const run = await box.trigger("out");
  await box.settle();
  await box.advance(3_600_000);
  await box.finished(run.id);
  const { error } = (await box.tasks(run.id)).post;
  expect(error).toMatch(/proxy 127.* refused to connect to refused.test:443/);
  expect(error).not.toMatch(/Outcome unknown/);
});
