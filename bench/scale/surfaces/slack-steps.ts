import { controlsOf, optionsOf, type PlacedControl } from "../../../sandbox/slack/block-kit/controls.ts";
import { BOT_USER_ID } from "../../../sandbox/slack/workspace.ts";
import {
  type Message,
  type TestPerson,
  type TestSlack,
  textOf,
  type View,
} from "../../../test/support/slack.ts";
import { waitFor } from "../../../test/support/slack-wait.ts";
import { HOME, type Journey, type Step } from "./journeys.ts";
import type { Stopwatch } from "./stopwatch.ts";

type Surface = Message | View;
type Wanted = (surface: Surface) => boolean;

const ADMIN = "U0ADMIN";
const isView = (surface: Surface): surface is View => "hash" in surface;
const isPlaceholder = (surface: Surface): boolean =>
  isView(surface) && /Loading|One moment/.test(textOf(surface));

/** An admin in a new channel, so that nothing waits for Slack's one post a second or takes another's answer. */
class Visitor {
  static #channels = 0;
  readonly #slack: TestSlack;
  readonly #channel = `C0TIMED${++Visitor.#channels}`;
  readonly person: TestPerson;
  #atHome = false;

  constructor(slack: TestSlack) {
    this.#slack = slack;
    slack.workspace.addChannel({ id: this.#channel, name: this.#channel.toLowerCase() });
    this.person = slack.as(ADMIN, this.#channel);
  }

  /** Acts, and waits until an answer can be read: a new or changed message, or a view past its loading state. */
  async answerTo(what: string, act: () => Promise<unknown>, wanted: Wanted = () => true): Promise<Surface> {
    const { state, workspace } = this.#slack;
    const since = workspace.revision;
    await act();
    const fresh = (): Surface[] =>
      [
        ...state.messages.all.filter(({ channel, user }) => channel === this.#channel && user !== ADMIN),
        ...[...state.views.homes.values()].filter(({ user }) => this.#atHome && user === ADMIN),
        ...this.person.modals.slice(-1),
      ].filter(({ revision }) => revision > since);
    return waitFor(
      this.#slack,
      `an answer to ${what}`,
      fresh,
      (each) => !isPlaceholder(each) && wanted(each),
    );
  }

  ask(line: string, wanted?: Wanted): Promise<Surface> {
    this.#atHome = line === HOME;
    const act = (): Promise<unknown> =>
      this.#atHome ? this.person.openHome() : this.person.command(`/pipelines ${line}`);
    return this.answerTo(line, act, wanted);
  }
}

function controlFor(surface: Surface, step: Step): PlacedControl | undefined {
  const name =
    "click" in step ? step.click : "choose" in step ? step.choose : "search" in step && step.search;
  return controlsOf(surface.blocks).find(
    ({ actionId, control }) =>
      actionId === name ||
      (control.type === "overflow" && optionsOf(control).some(({ text }) => text.text === name)),
  );
}

function offers(step: Step): Wanted {
  if ("say" in step) return (surface) => !isView(surface) && !surface.ephemeralTo;
  if ("submit" in step) return (surface) => isView(surface) && Boolean(surface.submit);
  return (surface) => controlFor(surface, step) !== undefined;
}

/** The name begins with the handler's, so that those not tried can be listed. */
function actionOf(
  { person }: Visitor,
  surface: Surface,
  step: Step,
): { name: string; act: () => Promise<unknown> } {
  if ("say" in step)
    return {
      name: `mention ${step.say}`,
      act: () => person.say(`<@${BOT_USER_ID}> ${step.say}`, surface as Message),
    };
  if ("submit" in step) {
    const act = async (): Promise<void> => {
      const { errors } = await person.submit(surface as View, step.submit);
      if (errors) throw new Error(`The form was refused: ${JSON.stringify(errors)}`);
    };
    return { name: `submit ${(surface as View).callback_id}`, act };
  }
  const { actionId } = controlFor(surface, step)!;
  if ("search" in step) {
    const act = async (): Promise<void> => {
      if ((await person.search(surface, actionId, step.query)).length === 0)
        throw new Error("Nothing was offered.");
    };
    return { name: `search ${actionId}`, act };
  }
  if ("choose" in step)
    return { name: `click ${actionId}`, act: () => person.choose(surface, actionId, step.value) };
  const item = step.click === actionId ? "" : ` ${step.click}`;
  return { name: `click ${actionId}${item}`, act: () => person.click(surface, step.click) };
}

/** Times each step until its answer offers the next one. Returns how each answer began. */
export async function timeJourney(
  slack: TestSlack,
  stopwatch: Stopwatch,
  { line, steps, ends }: Journey,
): Promise<Record<string, string>> {
  const visitor = new Visitor(slack);
  const answers: Record<string, string> = {};
  async function time(name: string, work: () => Promise<Surface | undefined>): Promise<Surface | undefined> {
    const answer = await stopwatch.time(name, work);
    if (answer) answers[name] = textOf(answer).replaceAll("\n", " ").slice(0, 100);
    return answer;
  }

  let surface = await time(line, () => visitor.ask(line, steps[0] && offers(steps[0])));
  for (const [index, step] of steps.entries()) {
    if (!surface) break;
    const { name, act } = actionOf(visitor, surface, step);
    const next = steps[index + 1];
    const wanted = next ? offers(next) : ends && ((answer: Surface) => ends.test(textOf(answer)));
    surface = await time(`${name} (${line})`, async () =>
      wanted ? visitor.answerTo(name, act, wanted) : act().then(() => undefined),
    );
  }
  return answers;
}
