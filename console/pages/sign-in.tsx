import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { SignInHelp } from "../../src/model/console.ts";
import { href } from "../lib/address.ts";
import { call } from "../lib/api.ts";

/** The link from Slack opens in another tab, which learns from here where its visitor was going. */
const WANTED = `wanted ${href("")}`;
const WANTED_FOR = 30 * 60_000;

function takeWanted(): string {
  const [at, address = ""] = localStorage.getItem(WANTED)?.split(" ") ?? [];
  localStorage.removeItem(WANTED);
  return Date.now() - Number(at) < WANTED_FOR && address.startsWith(href("")) ? address : href("");
}

export function SignIn({ isLink }: { isLink: boolean }): JSX.Element {
  const secret = isLink ? location.hash.slice(1) : "";
  const [help, setHelp] = useState<SignInHelp>();
  const [problem, setProblem] = useState<string>();
  useEffect(() => {
    document.title = "Sign in · Signalbox";
    if (!isLink) localStorage.setItem(WANTED, `${Date.now()} ${location.pathname}${location.search}`);
    call<SignInHelp>("sign-in").then(setHelp, (error: Error) => setProblem(error.message));
    addEventListener("hashchange", () => location.reload());
    // Another tab may have signed in meanwhile.
    if (!isLink)
      addEventListener(
        "focus",
        () =>
          void call("session").then(
            () => location.reload(),
            () => {},
          ),
      );
  }, []);
  // It takes a press, since some link scanners run a page's scripts.
  const signIn = (): void =>
    void call("sign-in", { secret }).then(
      () => location.replace(takeWanted()),
      (error: Error) => setProblem(error.message),
    );
  const canPress = !problem && (secret || help?.oneClick);
  return (
    <main class="sign-in">
      <div class="card">
        <img src="assets/icon.svg" alt="" width="48" height="48" />
        <h1>Sign in to Signalbox</h1>
        {problem && (
          <p class="callout is-failed" role="alert">
            {problem}
          </p>
        )}
        {canPress && (
          <>
            <p>
              {secret
                ? "This link is yours alone, and works once."
                : "This is the local sandbox, so no link is needed."}
            </p>
            <button class="primary" onClick={signIn}>
              Sign in
            </button>
          </>
        )}
        {!canPress && help && (
          <>
            <p>In Slack, type this and open the link that you get. It leads back to this page.</p>
            <code>{help.command}</code>
            <small>
              With an API token, <code>signalbox console</code> prints a link too.
            </small>
          </>
        )}
      </div>
    </main>
  );
}
