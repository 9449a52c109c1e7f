// Generated from the migrations by `npm run schema`. Do not edit.
import type { Json } from "./json.ts";

/** A row of each table, as a query gives it. */
export interface Rows {
  api_tokens: {
    name: string;
    hash: string;
    scopes: string[];
    createdBy: string;
    createdAt: Date;
    expiresAt: Date | null;
    usedAt: Date | null;
    revokedAt: Date | null;
    project: string | null;
  };
  approvals: {
    key: string;
    runId: number;
    task: string;
    message: string;
    approvers: string[];
    recipients: string[];
    expiresAt: Date;
    state: "open" | "approved" | "rejected" | "expired" | "withdrawn";
    decidedBy: string | null;
    decidedAt: Date | null;
    why: string | null;
  };
  audit: {
    id: number;
    at: Date;
    actor: string;
    action: string;
    subject: string;
    runId: number | null;
    why: string | null;
    detail: Json;
  };
  beats: {
    id: number;
    runId: number;
    generation: number;
    pipeline: string;
    partition: string;
    execution: string | null;
    status: "started" | "succeeded" | "failed";
    exitCode: number | null;
    log: string;
    receivedAt: Date;
  };
  boundaries: {
    marketId: number;
    source: "derived" | "uploaded";
    geometry: Json;
    areaKm2: number;
    parts: number;
    coverage: number | null;
    dots: Json;
    updatedAt: Date;
    provisional: boolean;
  };
  callbacks: {
    key: string;
    runId: number;
    task: string;
    sealedBody: string | null;
    receivedAt: Date | null;
  };
  catalog: {
    onlyRow: boolean;
    installation: string;
    currentRevision: number;
    pools: Json;
    teams: Json;
  };
  changes: {
    id: number;
    reader: string;
    entries: Json;
  };
  closed_forms: {
    requestId: string;
    closedAt: Date;
  };
  console_passes: {
    hash: string;
    kind: "link" | "session";
    actor: string;
    expiresAt: Date;
  };
  cursors: {
    pipeline: string;
    partition: string;
    value: Json;
    sealedValue: string | null;
    asOf: Date;
  };
  datadog_unsent: {
    id: number;
    kind: "samples" | "event";
    at: Date;
    body: Json;
    heldUntil: Date;
  };
  day_tallies: {
    date: string;
    pipeline: string;
    succeeded: number;
    failed: number;
    cancelled: number;
    skipped: number;
    recovered: number;
    adHoc: number;
    timed: number;
    seconds: number;
    lastSuccessAt: Date | null;
  };
  deadlines: {
    runId: number;
    task: string;
    pipeline: string;
    partition: string;
    date: string;
    dueAt: Date;
    state: "open" | "met" | "missed" | "waived";
    finishedAt: Date | null;
    expectedAt: Date | null;
    fixBy: Date | null;
    atRiskAt: Date | null;
    heldUpBy: string | null;
    incidentId: number | null;
    checkAt: Date | null;
  };
  declines: {
    runId: number;
    name: string;
    turn: number;
    worker: string;
    lack: string;
    since: Date;
  };
  definitions: {
    version: string;
    pipeline: string;
    definition: Json;
    createdAt: Date;
  };
  edges: {
    childId: number;
    parentId: number | null;
    parentPipeline: string;
    parentPartition: string;
    parentKey: string;
    parentSlot: Date;
    optional: boolean;
    readGeneration: number | null;
    tasks: string[] | null;
  };
  editions: {
    kind: "digest" | "week" | "month";
    recipient: string;
    period: string;
    coveredUntil: Date | null;
  };
  event_uses: {
    runId: number;
    task: string;
    generation: number;
    attempt: number;
    eventSeq: number;
  };
  events: {
    seq: number;
    name: string;
    id: string;
    at: Date;
    partition: string;
    status: "succeeded" | "failed";
    payload: Json;
    receivedAt: Date;
    sealedPayload: string | null;
  };
  failed_attempts: {
    runId: number;
    task: string;
    generation: number;
    attempt: number;
    kind: "error" | "timeout" | "lost" | "cancelled";
    error: string;
    startedAt: Date | null;
    finishedAt: Date;
  };
  generations: {
    runId: number;
    generation: number;
    version: string;
    state: "scheduled" | "waiting" | "blocked" | "queued" | "running" | "succeeded" | "failed" | "cancelled" | "skipped";
    reason: string | null;
    startedAt: Date | null;
    finishedAt: Date | null;
    tasks: Json;
  };
  half_hour_tallies: {
    date: string;
    partition: string;
    pipeline: string;
    halfHour: Date;
    succeeded: number;
    failed: number;
    cancelled: number;
    skipped: number;
    recovered: number;
    adHoc: number;
    timed: number;
    seconds: number;
    troubleId: number | null;
  };
  health: {
    onlyRow: boolean;
    checkedAt: Date;
    watcher: string | null;
    watchedAt: Date;
  };
  holds: {
    incidentId: number;
    name: string;
    targets: string[];
  };
  incident_runs: {
    incidentId: number;
    runId: number;
    role: "cause" | "held";
    pipeline: string;
    partition: string;
    generation: number;
    joinedAt: Date;
    redone: boolean;
  };
  incidents: {
    id: number;
    kind: "failure" | "late" | "outside";
    pipeline: string;
    team: string | null;
    task: string;
    signature: string;
    error: string;
    attempts: number;
    link: string | null;
    cause: string;
    causeSetBy: string | null;
    note: string | null;
    openedAt: Date;
    acknowledgedAt: Date | null;
    acknowledgedBy: string | null;
    resolvedAt: Date | null;
    resolvedBy: string | null;
    ledger: Json;
    reviewAt: Date | null;
    alert: Json;
    name: string;
  };
  key_checks: {
    sealed: string;
  };
  large_operation: {
    serial: number;
    key: string | null;
    cause: Json;
    workedAt: Date;
  };
  large_steps: {
    position: number;
    action: "hold" | "rerun" | "cancel" | "cancel-waiting";
    runId: number;
    pipeline: string;
    partition: string;
    slotKey: string | null;
    detail: Json;
  };
  limits: {
    key: string;
    used: number;
    parked: number;
    cooling: Json;
    dueAt: Date | null;
  };
  logs: {
    runId: number;
    task: string;
    generation: number;
    attempt: number;
    turn: number;
    part: number;
    text: string;
    packed: Uint8Array | null;
    bytes: number | null;
    lineEnds: number | null;
    surplusSince: Date | null;
  };
  market_batches: {
    id: string;
    cities: Json;
    createdAt: Date;
  };
  market_onboardings: {
    key: string;
    settledRunId: number;
  };
  markets: {
    id: number;
    key: string;
    name: string;
    operator: string;
    operatorKey: string;
    timezone: string;
    mdsUrl: string;
    dialects: Json;
    warehouses: Json;
    deploymentSpots: Json;
    shifts: Json;
    vans: number | null;
    vanCapacity: number | null;
    extras: Json;
    historyFrom: Date;
    readUntil: Date;
    syncedAt: Date | null;
    createdAt: Date;
    unfinished: boolean;
    historyReplaced: boolean;
  };
  mds_credential_runs: {
    runId: number;
  };
  mds_events: {
    marketId: number;
    key: string;
    hour: Date;
    at: Date;
    providerId: string | null;
    deviceId: string | null;
    vehicleType: string | null;
    state: string | null;
    causes: string[];
    lat: number | null;
    lng: number | null;
    batteryPercent: number | null;
    tripId: string | null;
  };
  mds_hours: {
    marketId: number;
    hour: Date;
    kind: "trips" | "events";
    state: "complete" | "open" | "gap" | "no_service";
    gap: string | null;
    gapDetail: string | null;
    tries: number;
    digest: string | null;
    added: number;
    rejected: number;
    deviations: Json;
    examples: Json;
    changed: boolean;
    readAt: Date;
    nextReadAt: Date | null;
  };
  mds_pace: {
    operatorKey: string;
    inFlight: Json;
    cooling: number[];
    strain: number;
    pausedUntil: number;
    nextTurn: string | null;
    nextTurnUntil: number;
  };
  mds_trips: {
    marketId: number;
    key: string;
    hour: Date;
    at: Date;
    providerId: string | null;
    deviceId: string | null;
    vehicleType: string | null;
    tripId: string;
    tripType: string | null;
    startedAt: Date | null;
    startLat: number | null;
    startLng: number | null;
    endLat: number | null;
    endLng: number | null;
    durationSeconds: number | null;
    distanceMetres: number | null;
  };
  metric_notes: {
    id: number;
    at: Date;
    note: Json;
  };
  metric_turns: {
    onlyRow: boolean;
    countedAt: Date;
    gaugedAt: Date;
  };
  mutes: {
    id: number;
    recipient: string;
    scope: "pipeline" | "team" | "tag" | "market" | "alert" | "label" | "incident";
    target: string;
    endsAt: Date;
    mutedBy: string;
  };
  outbox: {
    id: number;
    key: string;
    transport: string;
    destination: string;
    direct: boolean | null;
    fallbackTo: string | null;
    threadOf: string | null;
    priority: number;
    payload: Json;
    hash: string;
    queuedAt: Date;
    dueAt: Date | null;
    leaseUntil: Date | null;
    claims: number;
    failures: number;
    doubtSince: Date | null;
    marker: string;
    channel: string | null;
    ts: string | null;
    uploads: Json;
    sentAt: Date | null;
    error: string | null;
    pictureChecks: number;
    pictureCheckedAt: Date | null;
  };
  outbox_holds: {
    scope: string;
    until: Date;
    reason: string;
  };
  outside_alerts: {
    key: string;
    firing: boolean;
    notification: Json;
    heardAt: Date;
    unread: boolean;
    unreadFiring: Json;
    incidentId: number | null;
  };
  partitions: {
    set: string;
    key: string;
    timezone: string | null;
    values: Json;
    createdAt: Date;
    retiredAt: Date | null;
    sealedValues: string | null;
    onlyFor: string[] | null;
  };
  pause_summaries: {
    pauseId: number;
  };
  pauses: {
    id: number;
    kind: "pipeline" | "team" | "tag" | "partition" | "pool";
    target: string;
    startsAt: Date;
    endsAt: Date | null;
    pausedBy: string;
    reason: string | null;
    set: string | null;
  };
  ping_addresses: {
    pipeline: string;
    hash: string;
  };
  pipelines: {
    name: string;
    version: string;
    team: string | null;
    registeredAt: Date;
    removedAt: Date | null;
    release: number | null;
    renamedTo: string | null;
  };
  platform_quotas: {
    key: string;
    freeAt: Date;
  };
  processes: {
    id: string;
    project: string;
    pipelines: string[];
    seenAt: Date;
  };
  progress_allowance: {
    onlyRow: boolean;
    spentUntil: Date;
  };
  progress_messages: {
    key: string;
    channel: string;
    userId: string | null;
    title: string | null;
    note: string | null;
    createdAt: Date;
    changed: number;
    rendered: number;
    restUntil: Date;
    shortRestUntil: Date;
    refreshAt: Date | null;
    ended: boolean;
    threadOf: string | null;
  };
  progress_runs: {
    key: string;
    runId: number;
    generation: number;
    position: number;
    calledOff: boolean;
  };
  release_files: {
    digest: string;
    project: string;
    archive: Uint8Array;
    uploadedAt: Date;
  };
  releases: {
    id: number;
    hash: string;
    registeredAt: Date;
    project: string;
    deployedBy: string;
    why: string | null;
    files: string | null;
    versions: string[] | null;
    settings: Json;
    changes: Json;
    previous: number | null;
    restores: number | null;
    announced: boolean;
  };
  rename_questions: {
    id: number;
    pipeline: string;
    former: string;
    pastSlots: number;
    asked: string[];
    answer: "renamed" | "new" | "withdrawn" | null;
    answeredBy: string | null;
    announced: boolean;
  };
  rerun_drafts: {
    id: string;
    userId: string;
    draft: Json;
    createdAt: Date;
  };
  reruns: {
    id: string;
    kind: string;
    requestedBy: string;
    runIds: Json;
    askedRunIds: Json;
    createdAt: Date;
    ownersTold: boolean;
    subject: string | null;
    excluded: string[];
    heldRunIds: Json;
    takenAlong: Json;
    staleRunIds: Json;
  };
  run_backups: {
    runId: number;
    createdAt: Date | null;
    reads: Json;
    generation: number | null;
    version: string | null;
    state: string | null;
    reason: string | null;
    skip: string | null;
    replacedBy: number | null;
    stale: boolean | null;
    stalePending: boolean | null;
    partial: boolean | null;
    origin: string | null;
    startedBy: string | null;
    groupId: string | null;
    priority: number | null;
    openTasks: number | null;
    failedTasks: number | null;
    readyAt: Date | null;
    startedAt: Date | null;
    finishedAt: Date | null;
    release: number | null;
  };
  runs: {
    id: number;
    pipeline: string;
    partition: string;
    version: string;
    slot: Date | null;
    slotKey: string | null;
    cadence: string | null;
    periodStart: Date | null;
    periodEnd: Date | null;
    date: string;
    zone: string;
    state: "scheduled" | "waiting" | "blocked" | "queued" | "running" | "succeeded" | "failed" | "cancelled" | "skipped";
    generation: number;
    priority: number;
    origin: string;
    startedBy: string | null;
    params: Json;
    sealedParams: string | null;
    idempotencyKey: string | null;
    groupId: string | null;
    watched: boolean;
    stale: boolean;
    partial: boolean;
    reason: string | null;
    skip: string | null;
    replacedBy: number | null;
    parkedOn: string | null;
    awaits: string | null;
    stopping: string | null;
    rerunFrom: string | null;
    openTasks: number;
    failedTasks: number;
    busyTasks: number;
    resting: boolean;
    deadline: Date | null;
    succeededAt: Date | null;
    createdAt: Date;
    readyAt: Date | null;
    startedAt: Date | null;
    finishedAt: Date | null;
    held: boolean;
    stalePending: boolean;
    release: number | null;
    timeoutAt: Date | null;
  };
  secrets: {
    name: string;
    sealed: string;
  };
  setup_trials: {
    files: string;
    setup: string;
    queues: string[];
    worker: string | null;
    seenAt: Date;
    finished: boolean;
    error: string | null;
  };
  slack_messages_handled: {
    id: string;
    handledAt: Date;
  };
  slack_names: {
    name: string;
    id: string | null;
    missed: boolean;
    file: string;
    line: number;
  };
  stale_notices: {
    runId: number;
    generation: number;
    sentAt: Date | null;
  };
  stalls: {
    subject: string;
    mark: string;
    since: Date;
  };
  subscriptions: {
    id: number;
    recipient: string;
    scope: "pipeline" | "team" | "tag" | "market" | "alert" | "label";
    target: string;
    kinds: string[];
    timezone: string | null;
    createdAt: Date;
    digestAddedAt: Date | null;
  };
  success_notices: {
    recipient: string;
    sequence: number;
    quietUntil: Date;
    gathered: Json;
  };
  tally_mark: {
    onlyRow: boolean;
    throughId: number;
  };
  task_backups: {
    runId: number;
    name: string;
    turn: number | null;
    queue: string | null;
    state: string | null;
    attempts: number | null;
    failures: number | null;
    upstream: string | null;
    error: string | null;
    link: string | null;
    readyAt: Date | null;
    startedAt: Date | null;
    finishedAt: Date | null;
    output: Json;
    sealedOutput: string | null;
    progress: Json;
    checkpoint: Json;
    sealedCheckpoint: string | null;
    keySuffix: string | null;
    item: Json;
    sealedItem: string | null;
    passed: boolean;
    warned: boolean;
  };
  task_tallies: {
    date: string;
    partition: string;
    pipeline: string;
    halfHour: Date;
    task: string;
    failedAttempts: number;
    flakyRuns: number;
  };
  tasks: {
    runId: number;
    name: string;
    state: "pending" | "queued" | "running" | "retrying" | "succeeded" | "failed" | "upstream_failed" | "cancelled" | "skipped";
    priority: number;
    queue: string;
    attempts: number;
    failures: number;
    unmetNeeds: number;
    upstream: string;
    parkedOn: string | null;
    holds: Json;
    turn: number;
    offeredAt: Date | null;
    worker: string | null;
    leaseUntil: Date | null;
    dueAt: Date | null;
    timeoutAt: Date | null;
    stop: string | null;
    handle: Json;
    waits: boolean;
    waitingFor: string | null;
    wakeOn: string | null;
    link: string | null;
    error: string | null;
    readyAt: Date | null;
    startedAt: Date | null;
    finishedAt: Date | null;
    output: Json;
    progress: Json;
    checkpoint: Json;
    sealedOutput: string | null;
    sealedCheckpoint: string | null;
    sealedHandle: string | null;
    keySuffix: string;
    item: Json;
    sealedItem: string | null;
    passed: boolean;
    warned: boolean;
  };
  timetables: {
    pipeline: string;
    partition: string;
    start: Date;
    eras: Json;
    dueAt: Date | null;
  };
  unpruned_runs: {
    id: number;
    brief: boolean;
    finishedAt: Date;
    runIds: number[];
  };
  untallied_runs: {
    runId: number;
    notedAt: Date;
  };
  workers: {
    id: string;
    queues: string[];
    versions: string[];
    seenAt: Date;
    formerQueues: string[];
  };
}
