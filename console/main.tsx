import { type JSX, render } from "preact";
import { useEffect, useErrorBoundary, useState } from "preact/hooks";
import type { Session } from "../src/model/console.ts";
import { type Address, href, useAddress } from "./lib/address.ts";
import { ApiError, call, type Connection, setNow, watchConnection } from "./lib/api.ts";
import { type Page, SessionContext } from "./lib/session.ts";
import { Lineage } from "./pages/lineage.tsx";
import { Overview } from "./pages/overview.tsx";
import { Pipeline } from "./pages/pipeline.tsx";
import { Run } from "./pages/run.tsx";
import { SignIn } from "./pages/sign-in.tsx";
import { Today } from "./pages/today.tsx";
import { Empty, Pending } from "./parts/basics.tsx";
import "./styles/main.css";

const PAGES = new Map<string, Page>([
  ["", Overview],
  ["today", Today],
  ["lineage", Lineage],
  ["pipelines", (address) => (address.parts[1] ? <Pipeline {...address} /> : <Overview {...address} />)],
  ["runs", Run],
]);

/** An extension's pages are a bundle of their own, which is fetched only if someone goes there. */
function ExtensionPage(address: Address): JSX.Element {
  const [loaded, setLoaded] = useState<{ default: Page }>();
  const [error, setError] = useState<string>();
  const file = href(`assets/extension-${address.parts[0]}`);
  useEffect(() => {
    import(`${file}.js`).then(setLoaded, (failure: Error) => setError(failure.message));
  }, []);
  return (
    <>
      <link rel="stylesheet" href={`${file}.css`} />
      {loaded ? <loaded.default {...address} /> : <Pending error={error} />}
    </>
  );
}

function Content({ page: Shown, address }: { page: Page | undefined; address: Address }): JSX.Element {
  const [error] = useErrorBoundary((thrown) => reportError(thrown));
  return (
    <main class="scroller" tabIndex={-1}>
      {error ? (
        <Pending error={`Reload the page, in case Signalbox has been upgraded. (${String(error)})`} />
      ) : Shown ? (
        <Shown {...address} />
      ) : (
        <Empty title="There is no such page" />
      )}
    </main>
  );
}

function focusSearch(event: KeyboardEvent): void {
  if (event.key !== "/" || (event.target as Element).matches("input, select")) return;
  event.preventDefault();
  document.querySelector<HTMLElement>("input[type=search]")?.focus();
}

function App({ session }: { session: Session }): JSX.Element {
  const address = useAddress();
  const [connection, setConnection] = useState<Connection>("live");
  useEffect(() => {
    watchConnection(setConnection);
    addEventListener("keydown", focusSearch);
  }, []);
  if (connection === "signed-out") return <SignIn isLink={false} />;
  const [section = ""] = address.parts;
  const tabs = [
    { name: "", title: "Overview" },
    { name: "today", title: "Today" },
    { name: "lineage", title: "Lineage" },
    ...session.extensions,
  ];
  const page = session.extensions.some(({ name }) => name === section) ? ExtensionPage : PAGES.get(section);
  return (
    <SessionContext.Provider value={session}>
      <header class="top">
        <a class="brand" href={href("")} aria-label="Signalbox">
          <img src="assets/icon.svg" alt="" width="26" height="26" />
          <b>Signalbox</b>
        </a>
        {session.environment && <span class="badge is-late">{session.environment}</span>}
        <nav>
          {tabs.map(({ name, title }) => (
            <a key={name} href={href(name)} aria-current={name === section ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <details>
          <summary aria-label={`Signed in as ${session.name}`}>
            {session.name.charAt(0).toUpperCase()}
          </summary>
          <div class="card">
            <span>Signed in as {session.name}</span>
            <button onClick={() => void call("sign-out", {}).then(() => location.reload())}>Sign out</button>
          </div>
        </details>
      </header>
      <div role="status">
        {connection === "away" && (
          <p class="away">Signalbox is not answering, so this page may be out of date.</p>
        )}
      </div>
      <Content key={address.parts.join("/")} page={page} address={address} />
    </SessionContext.Provider>
  );
}

async function firstPage(): Promise<JSX.Element> {
  if (location.pathname === href("sign-in")) return <SignIn isLink />;
  try {
    const session = await call<Session>("session");
    setNow(session.now);
    return <App session={session} />;
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) return <SignIn isLink={false} />;
    return <Pending error={(error as Error).message} />;
  }
}

render(await firstPage(), document.body);
