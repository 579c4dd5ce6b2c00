// `https_proxy`, `http_proxy` and `no_proxy`, as curl reads them. As in Java and Go, loopback is never proxied.
import { BlockList, isIP } from "node:net";
import { invalidOption } from "../../errors.js";

function variable(name: string, env: NodeJS.ProcessEnv): string {
  return (env[name] || env[name.toUpperCase()] || "").trim();
}

function covers(entry: string, host: string, port: number): boolean {
  const [, network = "", bits] = /^(.*)\/(\d{1,3})$/.exec(entry) ?? [];
  if (bits !== undefined) {
    const family = isIP(host) === 6 ? "ipv6" : "ipv4";
    if (isIP(host) === 0 || isIP(host) !== isIP(network) || Number(bits) > (isIP(host) === 6 ? 128 : 32))
      return false;
    const range = new BlockList();
    range.addSubnet(network, Number(bits), family);
    return range.check(host, family);
  }
  const domain = entry.replace(/^\*?\./, "");
  return entry === "*" || [host, `${host}:${port}`].some((name) => `.${name}`.endsWith(`.${domain}`));
}

export function proxyFor(
  protocol: string,
  given: string,
  port: number,
  env = process.env,
): string | undefined {
  const name = `${protocol.replace(":", "")}_proxy`;
  const [proxy, host] = [variable(name, env), given.toLowerCase().replace(/^\[|\]$/g, "")];
  const exempt = [
    "localhost",
    "127.0.0.0/8",
    "::1",
    ...variable("no_proxy", env)
      .toLowerCase()
      .split(/[,\s]+/),
  ];
  if (proxy === "" || exempt.some((entry) => entry !== "" && covers(entry, host, port))) return undefined;
  const url = proxy.includes("://") ? proxy : `http://${proxy}`;
  if (/^https?:/i.test(url) && URL.canParse(url)) return url;
  throw invalidOption(`${name.toUpperCase()} must be a URL such as http://proxy:3128`);
}
