import { recordAudit } from "../../scheduler/tables/audit.ts";
import { authorize } from "../../model/permissions.ts";
import type { Actor } from "../../model/actor.ts";
import { rotateSecrets } from "../../platform/tables/secrets.ts";
import type { Services } from "../../services.ts";

/** Seals every stored secret again under SIGNALBOX_SECRET_KEY, so that the previous key can be dropped. */
export async function rotateKey(
  services: Services,
  actor: Actor,
  { why }: { why?: string | undefined } = {},
): Promise<{ resealed: number }> {
  authorize(services.project.settings, actor, { kind: "admin" });
  const resealed = await rotateSecrets(services.db, services.secretBox);
  await recordAudit(services.db, [
    { at: services.clock.now(), actor, action: "rotate-key", subject: "secrets", why, detail: { resealed } },
  ]);
  return { resealed };
}
