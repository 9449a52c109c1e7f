import { signInMessage } from "../blocks/console.ts";
import { LINK_LASTS, signInPath } from "../src/operations/console/sign-in.ts";
import { DEFAULT_PORT } from "../src/platform/environment.ts";
import type { Feature } from "./toolkit/feature.ts";

export const consoleFeature: Feature = {
  verbs: [
    {
      name: "console",
      summary: "A private link that signs you in to the web console",
      async run({ services, actor, reply }) {
        const port = services.env.PORT || String(DEFAULT_PORT);
        await reply(signInMessage(await signInPath(services, actor), LINK_LASTS, port));
      },
    },
  ],
};
