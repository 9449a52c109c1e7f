import { z } from "zod";
import { message } from "../../blocks/layout.ts";
import { questionMessage } from "../../blocks/projects/questions.ts";
import {
  overtakenMessage,
  releaseList,
  releaseMessage,
  rollbackPreview,
  whichProject,
} from "../../blocks/projects/releases.ts";
import { Refusal } from "../../src/model/errors.ts";
import type { Message } from "../../src/model/message.ts";
import { isAllowed } from "../../src/model/permissions.ts";
import { channelsOf, projectOf, type Release } from "../../src/model/release.ts";
import {
  deployOf,
  listProjects,
  listReleases,
  previewRollback,
  rollback,
  type RollbackRequest,
} from "../../src/operations/projects/releases.ts";
import { answerRename, listRenameQuestions } from "../../src/operations/projects/renames.ts";
import { showInPlace, showPrivately } from "../toolkit/answers.ts";
import type { ActionContext, Context, Feature, VerbContext } from "../toolkit/feature.ts";

const PAGE = 8;
const MOST_QUESTIONS = 3;

const id = z.int().min(1);
const page = z.object({
  project: z.string().optional(),
  cursor: z
    .string()
    .regex(/^\d{1,15}$/)
    .optional(),
});
const request = z.object({ project: z.string(), base: id, to: id.optional(), why: z.string().optional() });
const answer = z.object({ id, answer: z.enum(["renamed", "new"]) });

async function listOf(context: Context, asked: z.output<typeof page>): Promise<Message> {
  const { services, actor } = context;
  const catalog = await context.readCatalog();
  const { releases, next } = await listReleases(services, actor, { ...asked, limit: PAGE });
  const project = asked.project && releases[0]?.project;
  const bases = (await listProjects(services, actor))
    .filter((release) => isAllowed(services.project.settings, actor, deployOf(catalog, release.project)))
    .map((release) => [release.project, release.id] as const);
  const questions = (await listRenameQuestions(services, actor))
    .filter(({ pipeline }) => !project || projectOf(catalog.pipelines.get(pipeline) ?? {}) === project)
    .slice(0, MOST_QUESTIONS);
  return releaseList({ project, releases, next, bases: new Map(bases), questions });
}

function releasesCommand(context: VerbContext): Promise<void> {
  const [project, extra] = context.words;
  if (extra)
    throw new Refusal("invalid", `It takes only a project's name, so "${extra}" is one word too many.`);
  return showPrivately(context, "Releases", () => listOf(context, { project }));
}

async function previewOf({ services, actor }: Context, asked: RollbackRequest): Promise<Message> {
  return rollbackPreview(await previewRollback(services, actor, asked), asked.why);
}

function rollbackCommand(context: VerbContext): Promise<void> {
  return showPrivately(context, "Roll back", async () => {
    const [project, ...rest] = context.words;
    if (!project) {
      const projects = await listProjects(context.services, context.actor);
      return projects.length > 1
        ? whichProject(projects)
        : previewOf(context, { project: projects[0]!.project });
    }
    const [, to, why] = /^(?:(?:(?:--)?to[ =])?(?:release |#)?(\d{1,15})(?: |$))?(?:why[=:] ?)?(.*)$/is.exec(
      rest.join(" "),
    )!;
    return previewOf(context, { project, to: to ? Number(to) : undefined, why: why || undefined });
  });
}

/** A button belongs to the release that it was drawn for. If that has been replaced, this gives the one in effect. */
async function unlessOvertaken<Result>(
  { services, actor }: Context,
  { project, base }: z.output<typeof request>,
  work: () => Promise<Result>,
): Promise<{ done: Result } | { current: Release }> {
  try {
    return { done: await work() };
  } catch (error) {
    if (!(error instanceof Refusal) || error.code !== "conflict") throw error;
    const current = (await listProjects(services, actor)).find((release) => release.project === project);
    if (!current || current.id === base) throw error;
    return { current };
  }
}

function onPreviewClicked(context: ActionContext): Promise<void> {
  const asked = context.parsed(request);
  return showPrivately(context, "Roll back", async () => {
    const outcome = await unlessOvertaken(context, asked, () => previewOf(context, asked));
    return "done" in outcome ? outcome.done : overtakenMessage(outcome.current);
  });
}

function onRollbackClicked(context: ActionContext): Promise<void> {
  const { services, actor } = context;
  const asked = context.parsed(request);
  return showInPlace(context, "Roll back", async () => {
    const outcome = await unlessOvertaken(context, asked, () => rollback(services, actor, asked));
    if ("current" in outcome) return overtakenMessage(outcome.current);
    const catalog = await services.engine.catalog();
    const own = [...catalog.pipelines.values()].filter((one) => projectOf(one) === asked.project);
    const hearsAnyway = channelsOf(catalog, own).includes(context.channelId);
    if (!hearsAnyway || context.threadTs)
      await context.announce(releaseMessage(outcome.done), { quiet: true });
    return message(`✅ Rolled back. New runs and reruns of ${asked.project} use release ${outcome.done.id}.`);
  });
}

async function onAnswerClicked(context: ActionContext): Promise<void> {
  const { question, wasFirst } = await answerRename(context.services, context.actor, context.parsed(answer));
  // The question's own messages are edited for everyone.
  if (!wasFirst || context.surface !== "message")
    await showInPlace(context, "Rename", async () => questionMessage(question));
}

export const projectsFeature: Feature = {
  verbs: [
    { name: "releases", usage: "[project]", summary: "Who deployed what, and when", run: releasesCommand },
    {
      name: "rollback",
      usage: "[project] [release] [reason]",
      summary: "Go back to a project's earlier release, after a preview",
      run: rollbackCommand,
    },
  ],
  actions: {
    "release.older": (context) =>
      showInPlace(context, "Releases", () => listOf(context, context.parsed(page))),
    "release.preview": onPreviewClicked,
    "release.rollback": onRollbackClicked,
    "release.keep": (context) =>
      showInPlace(context, "Roll back", async () => message("Nothing was rolled back.")),
    "rename.answer": onAnswerClicked,
  },
};
