import { setTimeout as sleep } from "node:timers/promises";
import type { WebClient } from "@slack/web-api";
import { INVITE, labelledMessage, withSuffix } from "../../../../blocks/environment.ts";
import { context, isPicture } from "../../../../blocks/layout.ts";
import type { Message } from "../../../model/message.ts";
import { SAMPLE_MESSAGES, SAMPLE_PICTURE, SAMPLE_VIEWS } from "../../../../blocks/samples.ts";
import { SECOND } from "../../../model/clock.ts";
import { failureOf } from "../../../platform/slack/failures.ts";
import { statesOf, uploadPicture, whenProcessed, withPictures } from "../../slack/sender/pictures.ts";
import { upload } from "../../../platform/slack/files.ts";
import { failed, type Finding, ok, warning } from "../finding.ts";

const CHECK = "Slack test";
const TRIES = 4;

/** Has Slack validate each shape, which posts nothing. */
export async function checkBlocks(client: WebClient): Promise<Finding[]> {
  const check = "Slack blocks";
  const shapes = [
    ...Object.entries(SAMPLE_MESSAGES).map(([name, { blocks }]) => ({ name, payload: { blocks } })),
    ...Object.entries(SAMPLE_VIEWS).map(([name, view]) => ({ name, payload: { view } })),
  ];
  const findings: Finding[] = [];
  for (const { name, payload } of shapes) {
    try {
      await client.apiCall("blocks.validate", payload);
    } catch (error) {
      const { kind, reason } = failureOf(error);
      if (kind !== "payload") {
        const fix = 'Run "signalbox doctor --slack-test <channel>", which tries them instead.';
        return [...findings, warning(check, `Slack would not validate them (${reason}).`, fix)];
      }
      const effect = "view" in payload ? "It may not open." : "Such messages are sent as plain text instead.";
      findings.push(
        warning(check, `Slack refuses the ${name}: ${refusalIn(error)}.`, `${effect} Please report this.`),
      );
    }
  }
  return findings.length > 0 ? findings : [ok(check, `Slack accepts all ${shapes.length} shapes.`)];
}

/** Slack's code, with the details that point into the payload. */
function refusalIn(error: unknown): string {
  const { errors } = (error as { data?: { errors?: unknown[] } }).data ?? {};
  return [failureOf(error).reason, errors?.length && JSON.stringify(errors)].filter(Boolean).join(" ");
}

interface Posted {
  channel: string;
  ts: string;
}

/** Posts, edits and uploads one of each kind of message, and removes all that it made. */
export class SlackTest {
  readonly #client: WebClient;
  readonly #suffix: string | undefined;
  readonly #findings: Finding[] = [];
  readonly #removals: (() => Promise<unknown>)[] = [];
  /** What is being tried, for the report if Slack refuses it. */
  #doing = "";

  constructor(client: WebClient, suffix: string | undefined) {
    this.#client = client;
    this.#suffix = suffix;
  }

  async run(channel: string): Promise<Finding[]> {
    const plain = { text: "A test from signalbox doctor. It is removed in a moment.", blocks: [] };
    const first = await this.#try("plain message", () => this.#postAndEdit(channel, plain));
    if (first) await this.#tryTheRest(first);
    for (const remove of this.#removals.reverse()) {
      await this.#call("remove", remove).catch((error: unknown) => {
        const problem = `Slack refused to remove part of the test: ${refusalIn(error)}.`;
        this.#findings.push(failed(CHECK, problem, "Delete it by hand."));
      });
    }
    return this.#findings;
  }

  async #tryTheRest({ channel, ts }: Posted): Promise<void> {
    for (const [kind, sample] of Object.entries(SAMPLE_MESSAGES))
      await this.#try(kind, () => this.#postAndEdit(channel, sample));
    await this.#try("thread reply", () =>
      this.#postAndEdit(channel, SAMPLE_MESSAGES["text and buttons"], ts),
    );
    await this.#try("picture", async () => {
      const states = await statesOf(SAMPLE_PICTURE.blocks.filter(isPicture), async (picture) => {
        const file = await this.#upload(() => uploadPicture(this.#client, picture));
        const state = await whenProcessed(this.#client, file);
        if (state.is === "failed") throw new Error(state.reason);
        return state;
      });
      const blocks = withPictures(SAMPLE_PICTURE.blocks, states);
      await this.#postAndEdit(channel, { ...SAMPLE_PICTURE, blocks });
    });
    const csv = { name: "test.csv", bytes: Buffer.from("pipeline,runs\n"), share: { channel, threadTs: ts } };
    await this.#try("CSV file", () => this.#upload(() => upload(this.#client, csv)));
  }

  async #try<Result>(kind: string, work: () => Promise<Result>): Promise<Result | undefined> {
    try {
      const result = await work();
      this.#findings.push(ok(CHECK, `Slack took the ${kind}.`));
      return result;
    } catch (error) {
      const problem = `Slack refused to ${this.#doing} the ${kind}: ${refusalIn(error)}.`;
      this.#findings.push(failed(CHECK, problem, withSuffix(fixFor(error), this.#suffix)));
      return undefined;
    }
  }

  async #postAndEdit(to: string, sample: Message, threadTs?: string): Promise<Posted> {
    const { text, blocks } = labelledMessage(sample, this.#suffix);
    const { channel, ts } = await this.#call("post", () =>
      this.#client.chat.postMessage({
        channel: to,
        text,
        ...(blocks.length > 0 && { blocks }),
        ...(threadTs && { thread_ts: threadTs }),
      }),
    );
    const posted = { channel: channel!, ts: ts! };
    this.#removals.push(() => this.#client.chat.delete(posted));
    const edited = blocks.length > 0 ? [...blocks, context("Edited.")!] : [];
    await this.#call("edit", () =>
      this.#client.chat.update({ ...posted, text: `${text} Edited.`, blocks: edited }),
    );
    return posted;
  }

  async #upload(send: () => Promise<string>): Promise<string> {
    const file = await this.#call("upload", send);
    this.#removals.push(() => this.#client.files.delete({ file }));
    return file;
  }

  /** A channel takes about one post a second, so being told to wait is no refusal. */
  async #call<Result>(doing: string, call: () => Promise<Result>, tries = TRIES): Promise<Result> {
    this.#doing = doing;
    try {
      return await call();
    } catch (error) {
      const { kind, retryAfter = SECOND } = failureOf(error);
      if (kind !== "limited" || tries === 1) throw error;
      await sleep(retryAfter);
      return this.#call(doing, call, tries - 1);
    }
  }
}

function fixFor(error: unknown): string {
  const { kind, reason } = failureOf(error);
  if (kind === "destination")
    return `Check the channel's id and who may post in it, and type "${INVITE}" there.`;
  if (kind === "file")
    return "Ask a workspace admin to allow uploads. Until then, messages go without files and pictures.";
  if (kind === "payload") return "Such messages are sent in a simpler form instead. Please report this.";
  if (reason === "missing_scope") return "Mend the scopes first.";
  return "Let this machine reach slack.com and files.slack.com, and try again.";
}
