/** `gatehouse/client`: asks a gateway. */
export type { Answer } from "../wire/decisions.ts";
export type { Output, RouteName, Sent } from "../wire/routes.ts";
export {
  type CallOptions,
  type Client,
  type ClientOptions,
  createClient,
  GatewayError,
} from "./client.ts";
export { type Obtained, type ObtainOptions, obtainPermit, type Pending } from "./obtain.ts";
