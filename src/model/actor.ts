/** `read`, `run`, `admin`, or an extension's. */
export type TokenScope = string;

/** Who is asking. Every operation checks it, and every change is audited under it. */
export type Actor =
  | {
      kind: "slack";
      id: string;
      /** The user groups the person is in, of those that settings and pipelines name. */
      groups: string[];
      standing: "member" | "guest" | "outsider";
      /** Whether some pipeline lists them as an owner, which lets even a guest look. */
      isOwner?: boolean;
    }
  | { kind: "token"; id: string; scopes: TokenScope[] }
  | { kind: "system"; id: string };

export const SYSTEM: Actor = { kind: "system", id: "signalbox" };

/** How an actor is stored: `slack:U123`, `token:deploy` or `system:signalbox`. */
export function actorKey(actor: Actor): string {
  return `${actor.kind}:${actor.id}`;
}
