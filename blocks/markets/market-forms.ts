import type { ModalView } from "@slack/web-api";
import { type Boundary, describeBoundary } from "../../src/markets/boundary/measure.ts";
import type { Market } from "../../src/markets/market.ts";
import type { MarketReport } from "../../src/markets/operations/read.ts";
import { type FieldText, seenIn } from "../../src/model/edits.ts";
import { input, modal } from "../forms.ts";
import { context, section } from "../layout.ts";
import { bold, md } from "../text.ts";
import { plural, some } from "../../src/model/text/words.ts";
import { credentialInputs, type SignIn } from "./credential-inputs.ts";
import { detailsAsText, fitsBox, operationInputs, zoneInput } from "./detail-inputs.ts";
import { marketTitle } from "./market.ts";

export const EDIT_VIEW = "markets.save";
export const CREDENTIALS_VIEW = "markets.rotate";
export const BOUNDARY_VIEW = "markets.set-boundary";

/** `onPage`: it was opened from the market's private message, which is then brought up to date. */
export function editForm(market: Market, onPage: boolean): ModalView {
  const text = detailsAsText(market);
  return modal({
    title: `Edit ${market.name}`,
    callbackId: EDIT_VIEW,
    submit: "Save",
    metadata: {
      key: market.key,
      onPage,
      seen: seenIn(text),
      fields: Object.keys(text).filter((field) => fitsBox(text[field])),
    },
    blocks: [
      zoneInput(market.timezone),
      operationInputs(text),
      context("Pipelines that run for this market follow from their next slot."),
    ],
  });
}

/** `sharing` are the markets that use the same credentials as `market`. */
export function credentialsForm(market: Market, sharing: Market[], signIn: SignIn): ModalView {
  const cities =
    sharing.length > 0
      ? `${plural(sharing.length, "city", "cities")}: ${some(sharing.map(({ name }) => name).sort())}`
      : "no active city";
  return modal({
    title: "Rotate credentials",
    callbackId: CREDENTIALS_VIEW,
    submit: "Check and save",
    cancellable: true,
    metadata: { rotating: market.key },
    blocks: [
      section(md`${bold(market.operator)} at ${new URL(market.mdsUrl).host}, used by ${cities}.`),
      credentialInputs(signIn),
      context("The new ones are tried on the feed first. If they fail, the old ones stay."),
    ],
  });
}

export function boundaryAsText(boundary: Boundary | undefined): FieldText {
  return { file: boundary && `${boundary.source}, ${describeBoundary(boundary)}` };
}

export function boundaryForm({ market, boundary }: MarketReport, onPage: boolean): ModalView {
  return modal({
    title: "Change boundary",
    callbackId: BOUNDARY_VIEW,
    submit: "Replace boundary",
    metadata: { key: market.key, onPage, seen: seenIn(boundaryAsText(boundary)) },
    blocks: [
      section(
        md`Upload your own boundary for ${bold(marketTitle(market))}, or leave this empty to recompute it from all trips so far.`,
      ),
      input(
        "file",
        "GeoJSON file",
        { type: "file_input", max_files: 1 },
        {
          optional: true,
          hint: "Polygons in longitude and latitude. An uploaded boundary stays until someone replaces it.",
        },
      ),
    ],
  });
}
