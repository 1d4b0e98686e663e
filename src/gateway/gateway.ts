import { Store, type StoreOptions } from "../store/store.ts";
import { Directory } from "./directory.ts";

/** What every use case works with. */
export interface Gateway {
  store: Store;
  directory: Directory;
}

export async function openGateway(options: StoreOptions): Promise<Gateway> {
  const store = await Store.open(options);
  return { store, directory: new Directory(store) };
}
