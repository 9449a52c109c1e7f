export * from "../src/model/text/words.ts";
