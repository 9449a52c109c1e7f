/** The order in which a feed is asked for them. 2.1 is read as 2.0 is, so it comes second. */
export const MDS_VERSIONS = ["2.0", "2.1", "1.2", "1.1", "1.0", "0.4"] as const;
export type MdsVersion = (typeof MDS_VERSIONS)[number];

export const RECORD_KINDS = ["trips", "events"] as const;
export type RecordKind = (typeof RECORD_KINDS)[number];

/** How one endpoint of a feed wants to be asked. Operators serve trips and events in different versions. */
export interface Dialect {
  version: MdsVersion;
  accept: string;
  trailingSlash: boolean;
}

export const isVersion2 = (version: MdsVersion): boolean => version.startsWith("2.");

export function mediaType(version: MdsVersion): string {
  return `application/vnd.mds${version === "0.4" ? ".provider" : ""}+json;version=${version}`;
}

/** The standard ways first, then those that some operators need instead. */
export function candidateDialects(): Dialect[] {
  const standard = MDS_VERSIONS.map((version) => ({ version, accept: mediaType(version) }));
  const irregular = [
    ...standard.map(({ version, accept }) => ({ version, accept: `${accept}.0` })),
    { version: "2.0" as const, accept: "application/vnd.mds.provider+json;version=2.0" },
    ...standard.map(({ version, accept }) => ({ version, accept: `${accept}, application/json;q=0.5` })),
  ];
  return [...standard, ...irregular].map((dialect) => ({ ...dialect, trailingSlash: false }));
}

export function hourlyEndpoint(kind: RecordKind, version: MdsVersion): { path: string; parameter: string } {
  if (kind === "trips") return { path: "trips", parameter: "end_time" };
  return { path: isVersion2(version) ? "events/historical" : "status_changes", parameter: "event_time" };
}

export function recentEventsPath(version: MdsVersion): string {
  return isVersion2(version) ? "events/recent" : "events";
}
