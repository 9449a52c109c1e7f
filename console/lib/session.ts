import { createContext, type JSX } from "preact";
import { useContext } from "preact/hooks";
import type { Session } from "../../src/model/console.ts";
import type { Address } from "./address.ts";

export type Page = (address: Address) => JSX.Element;

export const SessionContext = createContext<Session | undefined>(undefined);

export const useSession = (): Session => useContext(SessionContext)!;
