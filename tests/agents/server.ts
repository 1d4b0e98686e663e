/** An MCP server on the official SDK, for both generations. Run as a program, it serves stdio. */

import { appendFileSync, existsSync } from "node:fs";
import { fromJsonSchema, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const text = (value, isError = false) => ({ content: [{ type: "text", text: value }], isError });
const takes = (properties) => ({ inputSchema: fromJsonSchema({ type: "object", properties }) });

export function createServer() {
  const server = new McpServer({ name: "shop", version: "1" });
  const said = takes({ word: { type: "string", "x-mcp-header": "Word" } });
  server.registerTool("echo", { ...said, annotations: { readOnlyHint: true } }, ({ word }) =>
    text(word),
  );
  server.registerTool("fail", takes({}), () => text("out of stock", true));
  server.registerTool("secret", takes({}), () => text("never"));
  server.registerTool("restock", takes({}), () => {
    server.sendToolListChanged();
    return text("restocked");
  });
  server.registerTool("environment", takes({}), () => text(JSON.stringify(process.env)));
  server.registerTool("append", takes({ file: { type: "string" } }), ({ file }) => {
    appendFileSync(file, "ran\n");
    return text("appended");
  });
  server.registerTool(
    "count",
    takes({ until: { type: "string" } }),
    async ({ until }, { mcpReq }) => {
      const params = { progressToken: mcpReq._meta.progressToken, progress: 1 };
      await mcpReq.notify({ method: "notifications/progress", params });
      // A client drops progress that arrives together with the result.
      while (!existsSync(until)) await Bun.sleep(10);
      return text("counted");
    },
  );
  server.registerTool("confirm", takes({}), (_, { mcpReq }) => {
    if (mcpReq.inputResponses?.sure) return text("confirmed");
    const requestedSchema = { type: "object", properties: {} };
    const sure = inputRequired.elicit({ message: "Sure?", requestedSchema });
    return inputRequired({ inputRequests: { sure } });
  });
  return server;
}

if (import.meta.main) serveStdio(createServer, { legacy: process.argv[2] ?? "serve" });
