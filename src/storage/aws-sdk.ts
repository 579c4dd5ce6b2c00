const QUIET = "AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED";

/** On Node 20 a new client warns of the SDK's later versions, which a user of our pinned one can do nothing about. */
export function withoutVersionWarning<Client>(make: () => Client): Client {
  const before = process.env[QUIET];
  process.env[QUIET] = "true";
  try {
    return make();
  } finally {
    if (before === undefined) Reflect.deleteProperty(process.env, QUIET);
    else process.env[QUIET] = before;
  }
}
