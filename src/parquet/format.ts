// The numbers of parquet.thrift: the ids of its structures' fields, and the values of its enums.

export const FILE = { schema: 2, rows: 3, rowGroups: 4, keyValues: 5, columnOrders: 7 } as const;
export const KEY_VALUE = { key: 1, value: 2 } as const;
export const ELEMENT = {
  type: 1,
  length: 2,
  repetition: 3,
  name: 4,
  children: 5,
  fieldId: 9,
  logicalType: 10,
} as const;
export const ROW_GROUP = {
  chunks: 1,
  plainBytes: 2,
  rows: 3,
  offset: 5,
  storedBytes: 6,
  ordinal: 7,
} as const;
export const CHUNK = {
  offset: 2,
  metadata: 3,
  offsetIndex: 4,
  offsetIndexBytes: 5,
  columnIndex: 6,
  columnIndexBytes: 7,
  cryptoMetadata: 8,
  encryptedMetadata: 9,
} as const;
export const COLUMN = {
  type: 1,
  encodings: 2,
  path: 3,
  codec: 4,
  values: 5,
  plainBytes: 6,
  storedBytes: 7,
  dataPage: 9,
  indexPage: 10,
  dictionaryPage: 11,
  statistics: 12,
  bloomFilter: 14,
  bloomFilterBytes: 15,
  /** The last that we know. A later one may be an offset. */
  geospatialStatistics: 17,
} as const;
export const STATISTICS = {
  deprecatedMax: 1,
  deprecatedMin: 2,
  nulls: 3,
  max: 5,
  min: 6,
  isMaxExact: 7,
  isMinExact: 8,
  nans: 9,
} as const;
export const PAGE = { type: 1, plainBytes: 2, storedBytes: 3, checksum: 4, data: 5, dataV2: 8 } as const;
export const DATA_PAGE = { values: 1, encoding: 2, definitionEncoding: 3, repetitionEncoding: 4 } as const;
export const DATA_PAGE_V2 = { repetitionBytes: 6 } as const;
export const PAGE_LOCATION = { offset: 1, bytes: 2, firstRow: 3 } as const;
export const OFFSET_INDEX = { pages: 1 } as const;
export const BLOOM_FILTER = { bitsetBytes: 1 } as const;

export const FILE_CRYPTO = { algorithm: 1 } as const;
export const AES_GCM = { aadPrefix: 1, aadFileUnique: 2, supplyAadPrefix: 3 } as const;
/** Of their unions. */
export const [AES_GCM_V1, WITH_FOOTER_KEY] = [1, 1];

export const [BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY] = [6, 7];
export const REPETITIONS = { REQUIRED: 0, OPTIONAL: 1, REPEATED: 2 } as const;
export const VARIANT = 16;
export const [DATA_PAGE_V1, DICTIONARY_PAGE] = [0, 2];
export const [PLAIN, RLE] = [0, 3];
export const UNCOMPRESSED = 0;

export const MAGIC = Buffer.from("PAR1");
export const ENCRYPTED_MAGIC = Buffer.from("PARE");
