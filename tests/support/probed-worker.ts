/** The real Worker, with routes that only tests need: to list its objects, evict one or see its alarm. */
import worker, { GatewayObject as RealObject } from "../../worker/index.ts";

const names = new Set<string>();

export class GatewayObject extends RealObject {
  evict() {
    this.ctx.abort("evicted");
  }

  nextAlarm() {
    return this.ctx.storage.getAlarm();
  }
}

export default {
  async fetch(request, bindings) {
    const { GATEWAY } = bindings;
    const [, probe, name] = /^\/probe\/(\w+)\/?(.*)/.exec(new URL(request.url).pathname) ?? [];
    if (probe === "objects") return Response.json([...names]);
    if (probe) return Response.json((await GATEWAY.getByName(name)[probe]().catch(String)) ?? null);
    const getByName = (one) => names.add(one) && GATEWAY.getByName(one);
    return worker.fetch(request, { ...bindings, GATEWAY: { getByName } });
  },
};
