// The part of the package that needs no extension, and so is quick to import.

export { z } from "zod";
export { defineJobType, extendPipeline, pipeline } from "./typescript-api.ts";
export { PermanentError } from "../model/errors.ts";
export { ExactNumber, type Json, type JsonObject, parseJson, stringifyJson } from "../model/json.ts";
