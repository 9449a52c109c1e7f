import { createContext, Script } from "node:vm";

// For the little of a project's code that the server runs itself: definition files as they load, and parameter checks.

const CALL = new Script("call()");
let sandbox: { call?: () => unknown } | undefined;
let exit: typeof process.exit;
let restrained = 0;

/** For Signalbox itself, while `process.exit` may be forbidden. */
export const exitAnyway = process.exit.bind(process);

function refuseExit(): never {
  const error = new Error("It called process.exit, which would stop Signalbox. Throw an error instead.");
  // The error is the caller's, so its stack starts there.
  Error.captureStackTrace(error, refuseExit);
  throw error;
}

/** Makes `process.exit` throw until the result is called. */
export function forbidExit(): () => void {
  if (restrained++ === 0) {
    exit = Reflect.get(process, "exit");
    process.exit = refuseExit;
  }
  return () => {
    if (--restrained === 0) process.exit = exit;
  };
}

/** Throws if the function, which must be synchronous, takes longer or tries to end the process. */
export function callWithin<Result>(milliseconds: number, call: () => Result): Result {
  const allowExit = forbidExit();
  try {
    (sandbox ??= createContext()).call = call;
    return CALL.runInContext(sandbox, { timeout: milliseconds, displayErrors: false }) as Result;
  } finally {
    allowExit();
    delete sandbox?.call;
  }
}
