import { EXTENSIONS } from "../../src/built-in.ts";
import { callPartitionsAfter } from "../../src/model/partition.ts";
import { linkConsoleAt } from "../../blocks/console.ts";

// Files share a process, and some start no app: each begins with the default wording.
callPartitionsAfter(EXTENSIONS[0]!.partitionSet);
linkConsoleAt(undefined);
