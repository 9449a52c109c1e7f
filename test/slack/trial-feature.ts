import { coreFeatures } from "../../commands/index.ts";

/** A form and a picker, both named "trial", whose handlers a test sets. Import it before the app starts. */
export const trial = { view: undefined, options: undefined };

coreFeatures.push({
  views: { trial: (context) => trial.view(context) },
  options: { trial: (context) => trial.options(context) },
});
