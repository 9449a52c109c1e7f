// Runs a command with TEST_DATABASE_URL and TEST_REDIS_URL naming a private Postgres and Redis.
import { execa } from "execa";
import { startServers } from "./servers.ts";

const [command, ...commandArguments] = process.argv.slice(2);
const servers = await startServers();
const env = { TEST_DATABASE_URL: servers.databaseUrl, TEST_REDIS_URL: servers.redisUrl };
const { exitCode } = await execa(command!, commandArguments, { env, stdio: "inherit", reject: false });
await servers.stop();
process.exitCode = exitCode ?? 1;
