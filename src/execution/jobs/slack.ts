import { z } from "zod";
import { asText } from "../../definitions/connections.ts";
import type { JobContext, JobOutcome, JobType } from "../../definitions/job-type.ts";
import { channel, people } from "../../definitions/schemas/fields.ts";
import { MINUTE, SECOND } from "../../model/clock.ts";
import { PermanentError } from "../../model/errors.ts";
import { TASK_POST } from "../../model/message.ts";
import {
  channelIn,
  channelKey,
  foldName,
  peopleIn,
  personKey,
  SLACK_ID,
  type SlackIds,
} from "../../model/slack-names.ts";
import { enqueue } from "../../platform/outbox/enqueue.ts";
import { slackClient, slackIsOn } from "../../platform/slack/client.ts";
import { type Answer, NameLookup } from "../../platform/slack/name-lookup.ts";
import { settlesWithin } from "../../platform/within.ts";
import { isGroupId } from "../../platform/slack/directory.ts";
import { keyOfThread, loadPost, withdrawPost } from "../../platform/tables/outbox/messages.ts";

const ts = z.string().regex(/^\d+\.\d+$/, "Give a slack task's output, or a message's ts in quotes");

const schema = z
  .strictObject({
    channel: channel.optional().describe("A channel or a person"),
    // A template that stands alone gives its value as it is, which may be a number or rows.
    text: z.json(),
    mention: people.optional().describe("People and groups to notify"),
    mentionFrom: z
      .json()
      .optional()
      .describe("A template that gives people to notify, by email or id. Never groups"),
    link: z.strictObject({ url: z.string(), label: z.string().optional() }).optional(),
    thread: z
      .union([ts, z.object({ channel: z.string(), ts, thread: ts.optional() })])
      .optional()
      .describe("The output of the slack task to reply to, or a message's ts"),
    broadcast: z.boolean().optional().describe("Show a reply in the channel too"),
  })
  .refine((post) => post.channel ?? post.thread, "Give a channel, or a thread to reply in");

export type SlackSettings = z.infer<typeof schema>;
type Context = JobContext<SlackSettings>;

/** The sender wakes the task, so this is only for when it dies first. */
const LOOK_AGAIN = 30 * SECOND;
/** Only the process that sends needs the token, so a worker without one gives that process time. */
const WAIT_FOR_SENDER = 2 * MINUTE;
const MOST_FROM_DATA = 20;
const LOOKUP_TIME = 10 * SECOND;
const ADVICE: Record<string, string> = {
  channel_not_found: "Check its name. If it is private, invite Signalbox to it.",
  not_in_channel: "Invite Signalbox to it.",
  is_archived: "Unarchive it, or name another.",
};

function threadOf({ thread }: SlackSettings): string | undefined {
  return typeof thread === "object" ? (thread.thread ?? thread.ts) : thread;
}

function placeOf({ channel: written, thread }: SlackSettings): string {
  const place = typeof thread === "object" ? thread.channel : written;
  if (!place) throw new PermanentError('A thread that is given by its ts needs a "channel" too.');
  return place;
}

function destinationOf(settings: SlackSettings, ids: SlackIds): string {
  const place = placeOf(settings);
  const to = channelIn(channelKey(place) ?? place, ids);
  if (!to) throw new PermanentError(`${place} is not known in Slack. "signalbox doctor" says why.`);
  if (isGroupId(to)) throw new PermanentError(`${place} is a group. Post in a channel, and "mention" it.`);
  return to;
}

/** Data may come from whoever starts a run, so it names only single people, and few. One who is unknown stops no message. */
async function peopleFromData(
  { settings, services, log, redact }: Context,
  known: SlackIds,
): Promise<string[]> {
  const entries = [settings.mentionFrom].flat().map((entry) => asText(entry ?? ""));
  // A mention would show the secret, and even looking it up would send it to Slack.
  const open = entries.filter((entry) => redact(entry) === entry);
  if (open.length < entries.length) log("A name that holds a secret is not mentioned.");
  const given = [...new Set(open.map((entry) => entry.trim()).filter(Boolean))];
  const named = given.slice(0, MOST_FROM_DATA);
  if (given.length > named.length) log(`Only the first ${MOST_FROM_DATA} people are mentioned.`);
  // Anyone can take a handle, and it may be a group's.
  const emails = named.flatMap((name) => (name.startsWith("@") ? [] : (personKey(name) ?? [])));
  const unknown = emails.filter((email) => !known.has(email));
  const answers = new Map<string, Answer>();
  if (unknown.length > 0 && slackIsOn(services))
    await settlesWithin(new NameLookup(await slackClient(services)).lookUp(unknown, answers), LOOKUP_TIME);
  return named.flatMap((name) => {
    const key = foldName(name);
    const answer = answers.get(key);
    const id = !emails.includes(key) ? name : answer && "id" in answer ? answer.id : known.get(key);
    if (id && SLACK_ID.test(id) && !isGroupId(id)) return id;
    log(`${name} is not mentioned: it is not the email address or id of one person in Slack.`);
    return [];
  });
}

async function look({ sql, key, settings, services, startedAt, now }: Context): Promise<JobOutcome<object>> {
  const post = await loadPost(sql, TASK_POST + key);
  const place = placeOf(settings);
  if (post?.ts) {
    const thread = (post.threadOf && threadOf(settings)) || post.ts;
    return { state: "succeeded", output: { channel: post.channel, ts: post.ts, thread } };
  }
  if (!post?.dueAt) {
    const reason = post?.error ?? "expired";
    const error = `Signalbox cannot post in ${place} (${reason}). ${ADVICE[reason] ?? ""}`;
    return { state: "failed", error: error.trim(), permanent: true };
  }
  const untried = post.claims === 0 && now().getTime() - startedAt.getTime() >= WAIT_FOR_SENDER;
  if (untried && !slackIsOn(services) && (await withdrawPost(sql, TASK_POST + key)))
    return { state: "failed", error: "Nothing took the message to Slack. Is SLACK_BOT_TOKEN set?" };
  const detail = `Slack to take the message for ${place}${post.error ? ` (${post.error})` : ""}`;
  return { state: "waiting", handle: {}, checkIn: LOOK_AGAIN, wakeOn: TASK_POST + key, detail };
}

/** Posts one message for each attempt, and succeeds once Slack has it. */
export const slackJob: JobType<SlackSettings, object> = {
  name: "slack",
  schema,
  // Whoever starts a run must not be able to choose who is pinged, unless the definition says so with `mentionFrom`.
  literal: ["mention"],
  slackNames: { channel: "channel", mention: "people" },
  adopts: true,
  async start(context) {
    const { services, settings, redact } = context;
    const { slackIds } = await services.engine.catalog();
    const to = destinationOf(settings, slackIds);
    const shown = (value: string): string => redact(value).replaceAll("\0", "");
    const text = shown(asText(settings.text ?? ""));
    if (!text.trim()) throw new PermanentError("The message has no text.");
    const { link, broadcast } = settings;
    const message = services.render.taskPost({
      text,
      people: [
        ...new Set([
          ...peopleIn(settings.mention ?? [], slackIds),
          ...(await peopleFromData(context, slackIds)),
        ]),
      ],
      link: link && { url: shown(link.url), label: shown(link.label ?? link.url) },
      run: context.run,
    });
    await context.sql.transaction(async (tx) => {
      const parent = await keyOfThread(tx, to, threadOf(settings), context.now());
      const key = TASK_POST + context.key;
      await enqueue(services, tx, [
        { key, to, message, threadOf: parent, broadcast, priority: "normal", mode: "once" },
      ]);
    });
    return look(context);
  },
  check: (_handle, context) => look(context),
  async cancel(_handle, { sql, key }) {
    await withdrawPost(sql, TASK_POST + key);
    const post = await loadPost(sql, TASK_POST + key);
    if (post?.dueAt) return "stopping";
    // Slack has it, or may have, so a retry would post it a second time.
    return post?.ts || post?.doubtSince ? "abandoned" : "stopped";
  },
  nameOf: () => "the post to Slack",
};
