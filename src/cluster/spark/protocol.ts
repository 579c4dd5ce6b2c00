// The few messages and fields of Spark Connect's protocol that are used, by their numbers.
type Fields = Readonly<Record<string, readonly [id: number, type: string, rule?: "repeated"]>>;

/** Each request has another number for the user's agent. */
function caller(clientType: number): Fields {
  return { sessionId: [1, "string"], userContext: [2, "UserContext"], clientType: [clientType, "string"] };
}

const MESSAGES: Readonly<Record<string, Fields>> = {
  UserContext: { userId: [1, "string"] },
  Empty: {},
  Sql: { query: [1, "string"] },
  Relation: { sql: [10, "Sql"] },
  Plan: { root: [1, "Relation"] },
  ExecutePlanRequest: { ...caller(4), plan: [3, "Plan"], operationId: [6, "string"] },
  ArrowBatch: { data: [2, "bytes"] },
  Stage: { numCompletedTasks: [3, "int64"] },
  Progress: { stages: [1, "Stage", "repeated"] },
  ExecutePlanResponse: { arrowBatch: [2, "ArrowBatch"], executionProgress: [18, "Progress"] },
  Chunk: { data: [1, "bytes"], crc: [2, "int64"] },
  FirstChunk: {
    name: [1, "string"],
    totalBytes: [2, "int64"],
    numChunks: [3, "int64"],
    initialChunk: [4, "Chunk"],
  },
  AddArtifactsRequest: { ...caller(6), beginChunk: [4, "FirstChunk"], chunk: [5, "Chunk"] },
  Artifact: { isCrcSuccessful: [2, "bool"] },
  AddArtifactsResponse: { artifacts: [1, "Artifact", "repeated"] },
  ConfigOperation: { getOption: [4, "Empty"] },
  ConfigRequest: { ...caller(4), operation: [3, "ConfigOperation"] },
  ConfigResponse: { serverSideSessionId: [4, "string"] },
  InterruptRequest: { ...caller(3), interruptType: [4, "int32"], operationId: [6, "string"] },
  ReleaseSessionRequest: caller(3),
};

export const INTERRUPT_BY_OPERATION_ID = 3;
export const SERVICE = "spark.connect.SparkConnectService";

const METHODS = {
  ExecutePlan: {
    requestType: "ExecutePlanRequest",
    responseType: "ExecutePlanResponse",
    responseStream: true,
  },
  AddArtifacts: {
    requestType: "AddArtifactsRequest",
    responseType: "AddArtifactsResponse",
    requestStream: true,
  },
  Config: { requestType: "ConfigRequest", responseType: "ConfigResponse" },
  Interrupt: { requestType: "InterruptRequest", responseType: "Empty" },
  ReleaseSession: { requestType: "ReleaseSessionRequest", responseType: "Empty" },
};

export type Method = keyof typeof METHODS;

export interface Responses {
  ExecutePlan: {
    readonly arrowBatch?: { readonly data: Uint8Array };
    readonly executionProgress?: { readonly stages?: readonly { readonly numCompletedTasks?: number }[] };
  };
  AddArtifacts: { readonly artifacts?: readonly { readonly isCrcSuccessful?: boolean }[] };
  Config: { readonly serverSideSessionId?: string };
  Interrupt: object;
  ReleaseSession: object;
}

/** In protobuf.js's JSON form. */
export function descriptor(): object {
  const fieldsOf = (fields: Fields): object =>
    Object.fromEntries(Object.entries(fields).map(([name, [id, type, rule]]) => [name, { id, type, rule }]));
  const messages = Object.entries(MESSAGES).map(
    ([name, fields]) => [name, { fields: fieldsOf(fields) }] as const,
  );
  const connect = { nested: { ...Object.fromEntries(messages), SparkConnectService: { methods: METHODS } } };
  return { nested: { spark: { nested: { connect } } } };
}
