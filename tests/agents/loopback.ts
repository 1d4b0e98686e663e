/** Preloaded into a reference server that has no setting for its address. */
import { Server } from "node:http";

const { listen } = Server.prototype;
Server.prototype.listen = function (port, ready) {
  return listen.call(this, Number(port), "127.0.0.1", ready);
};
