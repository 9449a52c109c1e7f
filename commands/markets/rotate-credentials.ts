import { z } from "zod";
import type { SignIn } from "../../blocks/markets/credential-inputs.ts";
import { credentialsForm } from "../../blocks/markets/market-forms.ts";
import { message } from "../../blocks/layout.ts";
import { bold, md, mention } from "../../blocks/text.ts";
import { some } from "../../src/model/text/words.ts";
import { marketsSharingCredentials } from "../../src/markets/feed-access.ts";
import { setCredentials } from "../../src/markets/operations/credentials.ts";
import { findMarket } from "../../src/markets/operations/find.ts";
import { listOperators } from "../../src/markets/operations/read.ts";
import { slug } from "../../src/markets/key.ts";
import { refuseIfClosed } from "../toolkit/refusals.ts";
import type { Context, ViewContext } from "../toolkit/feature.ts";
import { blameInputs, credentialParams } from "./credential-values.ts";
import { showModal } from "./modals.ts";
import { marketToChange } from "./market-action.ts";

/** `typed` is an operator, or one of its markets. */
export function openCredentials(context: Context, typed: string, signIn: SignIn = "token"): Promise<void> {
  const { services, actor } = context;
  return showModal(context, "Rotate credentials", async () => {
    const operator = (await listOperators(services, actor)).find(({ key }) => key === slug(typed));
    const market = await marketToChange(context, operator?.cities[0]?.key ?? typed);
    const sharing = await marketsSharingCredentials(services.db, market);
    return credentialsForm(sharing[0] ?? market, sharing, signIn);
  });
}

export const rotationMetadata = z.object({ rotating: z.string() });

export async function submitCredentials(context: ViewContext): Promise<void> {
  const { services, actor, values, userId } = context;
  const { operator, mdsUrl } = await findMarket(
    services.db,
    rotationMetadata.parse(context.metadata).rotating,
  );
  const { cities } = await setCredentials(services, actor, {
    operator,
    mdsUrl,
    ...credentialParams(values),
    beforeSave: () => refuseIfClosed(context, `${operator}'s credentials stay as they were`),
  }).catch((error: unknown) => blameInputs(error, values));
  await context.announce(
    message(
      md`🔑 ${mention(userId)} rotated the MDS credentials of ${bold(operator)}. ${cities.length > 0 && `The next sync of ${some(cities)} uses them.`}`,
    ),
  );
}
