import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";

export interface Server {
  port: number;
  start(): Promise<void>;
  /** Abruptly, as in a crash. */
  stop(): Promise<void>;
  end(signal: NodeJS.Signals): Promise<void>;
}

export interface Servers {
  databaseUrl: string;
  redisUrl: string;
  postgres: Server;
  redis: Server;
  stop(): Promise<void>;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** Debian keeps the server's programs off the PATH. */
export function postgresProgram(name: string): string {
  const debian = "/usr/lib/postgresql";
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = [
    ...versions.map((version) => join(debian, version, "bin")),
    ...(process.env.PATH ?? "").split(delimiter),
  ];
  const found = folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
  if (!found) throw new Error(`${name} was not found. Install PostgreSQL 15 or later.`);
  return found;
}

/** Postgres refuses to run as root. */
function postgresUser(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string): number => Number(execFileSync("id", [flag, "postgres"]));
  return { uid: id("-u"), gid: id("-g") };
}

function server(port: number, launch: () => ChildProcess, ready: RegExp, crash: NodeJS.Signals): Server {
  let child: ChildProcess | undefined;
  const end = async (signal: NodeJS.Signals): Promise<void> => {
    if (child?.kill(signal)) await once(child, "exit");
    child = undefined;
  };
  const kill = (): void => void child?.kill(crash);
  const start = (): Promise<void> =>
    new Promise((resolve, reject) => {
      let output = "";
      const read = (chunk: Buffer): void => {
        output = (output + chunk.toString()).slice(-4000);
        if (ready.test(output)) resolve();
      };
      process.on("exit", kill);
      child = launch()
        .once("error", reject)
        .once("exit", () => process.off("exit", kill))
        .once("exit", () => reject(new Error(`The server ended:\n${output}`)));
      child.stdout?.on("data", read);
      child.stderr?.on("data", read);
    });
  return { port, start, end, stop: () => end(crash) };
}

/** Makes `dir` fit to hold a database, and gives the options for a program that works on it. */
export function ownedByPostgres(dir: string): { cwd: string; uid?: number; gid?: number } {
  const user = postgresUser();
  mkdirSync(dir, { recursive: true });
  if (user) chownSync(dir, user.uid, user.gid);
  return { ...user, cwd: tmpdir() };
}

/** Not yet started. It has default durability, and an empty `dir` gets a new database. */
export async function postgresServer(dir: string, ready = /ready to accept connections/): Promise<Server> {
  const asUser = ownedByPostgres(dir);
  if (!existsSync(join(dir, "PG_VERSION"))) {
    execFileSync(
      postgresProgram("initdb"),
      ["-D", dir, "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-sync"],
      asUser,
    );
  }
  const port = await freePort();
  const settings = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "max_connections=300",
    "shared_buffers=512MB",
  ];
  const given = ["-D", dir, "-p", String(port), ...settings.flatMap((setting) => ["-c", setting])];
  return server(port, () => spawn(postgresProgram("postgres"), given, asUser), ready, "SIGQUIT");
}

/** Not yet started. It keeps nothing on disk. */
export async function redisServer(settings: string[] = []): Promise<Server> {
  const port = await freePort();
  const given = ["--bind", "127.0.0.1", "--port", String(port), "--save", "", ...settings];
  const launch = (): ChildProcess => spawn("redis-server", given, { cwd: tmpdir() });
  return server(port, launch, /Ready to accept connections/, "SIGKILL");
}

/** A private Postgres and Redis, on free loopback ports. `dataDir` keeps the database. */
export async function startServers({ dataDir }: { dataDir?: string } = {}): Promise<Servers> {
  const dir = dataDir ?? mkdtempSync(join(tmpdir(), "signalbox-postgres-"));
  const [postgres, redis] = [await postgresServer(dir), await redisServer()];
  await Promise.all([postgres.start(), redis.start()]);
  return {
    databaseUrl: `postgres://postgres@127.0.0.1:${postgres.port}/postgres`,
    redisUrl: `redis://127.0.0.1:${redis.port}`,
    postgres,
    redis,
    async stop() {
      await Promise.all([postgres.end("SIGINT"), redis.stop()]);
      if (!dataDir) rmSync(dir, { recursive: true, force: true });
    },
  };
}
