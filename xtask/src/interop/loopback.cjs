// @ts-check
// Preloaded into Node: the packages name no host, so their servers would listen on every interface.
// The public `listen` is no place for this: given a host it binds later, and the suite reads its port at once.
const net = require("node:net");

/** @typedef {(this: net.Server, host: string | null, port: number, family: number, ...rest: unknown[]) => void} Bind */
const server = /** @type {net.Server & { _listen2?: Bind }} */ (net.Server.prototype);
const original = server._listen2;
if (!original) throw new Error("this version of Node cannot be kept to loopback; use Node 22");

server._listen2 = function (host, port, family, ...rest) {
  const isTcp = port >= 0;
  if (!isTcp) return original.call(this, host, port, family, ...rest);
  this.once("listening", () => {
    const bound = /** @type {net.AddressInfo} */ (this.address());
    console.log(`bound ${bound.address}:${bound.port}`);
  });
  original.call(this, "127.0.0.1", port, 4, ...rest);
};
