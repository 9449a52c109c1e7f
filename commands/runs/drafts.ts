import { slash } from "../../blocks/environment.ts";
import { message } from "../../blocks/layout.ts";
import { md } from "../../blocks/text.ts";
import type { Message } from "../../src/model/message.ts";
import { idsOf } from "../../src/model/run.ts";
import { byPipeline } from "../../blocks/runs/group-card.ts";
import { type Preview, spanOf } from "../../blocks/runs/rerun-preview.ts";
import { firstLine, plural, some } from "../../src/model/text/words.ts";
import type { Catalog } from "../../src/model/catalog.ts";
import { Refusal } from "../../src/model/errors.ts";
import { backfill, rerun } from "../../src/operations/reruns/rerun.ts";
import type { CascadeRequest, RerunResult } from "../../src/scheduler/index.ts";
import { findPipeline } from "../../src/model/grammar/names.ts";
import { blockersOf } from "../../src/operations/runs/runs.ts";
import { readDraft, saveDraft } from "../tables/requests.ts";
import type { Context } from "../toolkit/feature.ts";
import { follow } from "../../src/operations/runs/progress-messages.ts";

export type DraftRequest =
  | { kind: "rerun"; runIds: number[]; generation?: number | undefined; fromTask?: string | undefined }
  | { kind: "backfill"; pipeline: string; from: string; to: string; partition?: string | undefined };

/** A rerun or backfill that a person is considering. Each change of mind is a new draft with the same request id. */
export type Draft = DraftRequest & {
  requestId: string;
  downstream: boolean;
  laterPeriods?: boolean;
  exclude: string[];
  why?: string | undefined;
  /** The pipelines that its preview offered to leave out. */
  dependants?: string[];
  /** The fingerprint of the plan that its preview showed. */
  preview?: string;
};

export interface StoredDraft {
  draft: Draft & { dependants: string[] };
  createdAt: Date;
}

function ask({ services, actor }: Context, draft: Draft, more: CascadeRequest): Promise<RerunResult> {
  return draft.kind === "rerun"
    ? rerun(services, actor, { ...draft, ...more })
    : backfill(services, actor, { ...draft, ...more });
}

/** Works out what the draft would do, and stores it for the preview's buttons. */
export async function previewOf(context: Context, given: Draft, renewed?: string): Promise<Preview> {
  const { services, userId } = context;
  const catalog = await context.readCatalog();
  const draft = { ...given, exclude: given.exclude.map((name) => findPipeline(catalog, name).name) };
  const result = await ask(context, draft, { dryRun: true });
  const [root] = byPipeline(result.runs).keys();
  const optional = result.leftStale.filter(
    ({ why }) => why !== "protected" && why !== "ask" && why !== "own-future",
  );
  const unstarted = result.held.filter(({ why }) => why !== "already");
  const affected = byPipeline([...result.runs, ...[...optional, ...unstarted].map(({ run }) => run)]).keys();
  const names = [...new Set([...affected, ...result.followers, ...draft.exclude])].filter(
    (name) => name !== root,
  );
  // The checkboxes keep their order while the person ticks them.
  const dependants = [...new Set([...(given.dependants ?? []), ...names])];
  const draftId = await saveDraft(services, userId, { ...draft, dependants, preview: result.fingerprint });
  const blockers = await blockersOf(services, context.actor, result.runs);
  const { pipelines } = catalog;
  const now = services.clock.now();
  return { ...draft, draftId, result, dependants, blockers, userId, pipelines, renewed, now };
}

/**
 * A form may be submitted before its preview has followed the last tick. Leaving more out starts nothing that was not
 * shown, so that needs no second look, as long as the preview itself still holds.
 */
export async function narrowed<Shown extends Draft>(
  context: Context,
  shown: Draft,
  draft: Shown,
): Promise<Shown> {
  const leavesMoreOut =
    draft.exclude.length > shown.exclude.length &&
    shown.exclude.every((name) => draft.exclude.includes(name));
  if (!leavesMoreOut) return draft;
  const { fingerprint } = await ask(context, draft, { dryRun: true });
  const holds = (await ask(context, shown, { dryRun: true })).fingerprint === shown.preview;
  return holds ? { ...draft, preview: fingerprint } : draft;
}

/** The draft for its run as it is now, if somebody else's rerun of that run has left stale what the draft would rerun. */
export async function stillWanted(
  context: Context,
  draft: Draft,
  repeat: RerunResult,
): Promise<Draft | undefined> {
  if (draft.kind !== "rerun" || !draft.downstream || repeat.groupId === draft.requestId) return undefined;
  const anew = { ...draft, generation: undefined };
  const { runs, repeated } = await ask(context, anew, { dryRun: true });
  return !repeated && runs.some((run) => run.stale && !draft.runIds.includes(run.id)) ? anew : undefined;
}

export async function loadDraft(
  { services, userId }: Pick<Context, "services" | "userId">,
  id: unknown,
): Promise<StoredDraft> {
  const stored = await readDraft<StoredDraft["draft"]>(services, userId, String(id));
  if (stored) return stored;
  throw new Refusal(
    "not_found",
    `That preview has expired, or is someone else's. Nothing was changed. Type ${slash("rerun")} for a new one.`,
  );
}

/**
 * Starts what its preview showed, with one progress message for all of its runs. That message waits until every run is
 * set, so for a large one `meanwhile` is given something to show.
 */
export async function startDraft(
  context: Context,
  draft: Draft & { preview: string },
  meanwhile?: (starting: Message) => Promise<void>,
): Promise<RerunResult> {
  const { services } = context;
  const place = await context.place();
  const catalog = await context.readCatalog();
  let shown: Promise<unknown> | undefined;
  const started = ask(context, draft, {
    watched: true,
    onStarted(tx, result) {
      const [title, runIds] = [titleOf(draft, result, catalog), idsOf(result.runs)];
      if (title && runIds.length > services.engine.runsAtOnce) {
        const starting = message(md`🔄 ${title} is starting. Its progress will follow in a moment.`);
        tx.afterCommit(() => {
          shown = Promise.allSettled([meanwhile?.(starting)]);
        });
      }
      return follow(services, tx, {
        ...place,
        key: result.groupId,
        runIds,
        title,
        note: noteOf(draft, result),
      });
    },
  });
  // The caller's own answer must come after it.
  return started.finally(() => shown);
}

function noteOf({ why }: Draft, { newVersions }: RerunResult): string {
  return [
    why && `“${firstLine(why)}”`,
    newVersions.length > 0 && `On a newer definition: ${some(newVersions)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function titleOf({ kind }: Draft, { runs }: RerunResult, { pipelines }: Catalog): string | undefined {
  if (runs.length === 1) return undefined;
  const [name, own] = [...byPipeline(runs)][0]!;
  const below = runs.length > own.length ? ` and ${plural(runs.length - own.length, "run")} downstream` : "";
  return `${kind === "rerun" ? "Rerun" : "Backfill"} of ${name} (${spanOf(own, pipelines)})${below}`;
}
