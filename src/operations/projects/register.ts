import { adminsOf } from "../../alerts/notices/stalls.ts";
import { enqueue, type Outgoing } from "../../platform/outbox/enqueue.ts";
import { registerProject } from "../../scheduler/index.ts";
import { findReleases, RELEASES_KEPT } from "../../scheduler/tables/releases.ts";
import type { Services } from "../../services.ts";

/** Registers this process's folder. If it is passed over, the admins are told once, however many processes start with it. */
export async function registerFolder(
  services: Services,
  options: { process: string; deliberate: boolean },
): Promise<void> {
  const stays = await registerProject(services, options);
  if (!stays) return;
  const { db, render, project } = services;
  const recent = await findReleases(db, { project: project.name }, RELEASES_KEPT);
  const same = recent.find(({ hash, versions }) => hash === project.hash && versions !== null);
  const message = render.folderPassedOverNotice(stays, same);
  const notices = adminsOf(services).map((to): Outgoing => {
    const key = `passed-over:${to}:${stays.id}:${project.hash}`;
    return { key, to, message, priority: "alert", mode: "once" };
  });
  await db.transaction((tx) => enqueue(services, tx, notices));
}
