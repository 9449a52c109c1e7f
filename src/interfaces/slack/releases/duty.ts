import { SECOND } from "../../../model/clock.ts";
import type { Duty } from "../../../model/duty.ts";
import { RELEASE_NOTICES } from "../../../model/release.ts";
import { enqueue } from "../../../platform/outbox/enqueue.ts";
import { slackIsOn } from "../../../platform/slack/client.ts";
import { inSavepoints } from "../../../platform/storage/isolate.ts";
import { claimUnannouncedReleases } from "../../../scheduler/tables/releases.ts";
import { claimUnannouncedQuestions } from "../../../scheduler/tables/rename-questions.ts";
import type { Services } from "../../../services.ts";

const BATCH = 20;

/** Reads stored releases, so that people hear of each one once, however it was made. */
export function releaseNoticesDuty(services: Services): Duty {
  const { db, log } = services;
  return {
    name: RELEASE_NOTICES,
    role: "slack",
    every: 30 * SECOND,
    async pass(now) {
      if (!slackIsOn(services)) return undefined;
      return db.transaction(async (tx) => {
        const releases = await claimUnannouncedReleases(tx, BATCH);
        const questions = await claimUnannouncedQuestions(tx);
        if (releases.length + questions.length === 0) return undefined;
        const { questionNotices, releaseNotices } = await import("./notices.ts");
        await inSavepoints({ log, tx }, "a notice of a release", releases, async (some) => {
          for (const release of some)
            await enqueue(services, tx, await releaseNotices(services, tx, release));
        });
        await inSavepoints({ log, tx }, "a question about a rename", questions, async (some) =>
          enqueue(services, tx, await questionNotices(services, tx, some)),
        );
        return releases.length === BATCH ? now : undefined;
      });
    },
  };
}
