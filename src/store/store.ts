/** The way to the database: `change` for all that a ledger records, and plain queries for lists. */
import { drizzle, type SqliteRemoteDatabase } from "drizzle-orm/sqlite-proxy";
import { LRUCache } from "lru-cache";
import { type Database, PATIENCE, type Rows, type Statement, withRetries } from "./database.ts";
import { migrate, readIfCurrent } from "./schema/migrate.ts";
import { Keyring, SELECT_SIGNING_KEY } from "./secrets/keyring.ts";
import { Vault } from "./secrets/vault.ts";
import { TimeShares } from "./writer/time-shares.ts";
import { type Surroundings, type Work, Writer } from "./writer/writer.ts";

export interface StoreOptions {
  database: Database;
  /** The master secret. */
  secret: string;
  /** The one that is to replace it. */
  nextSecret?: string;
  /** The time of day, for dating things. It can step either way. */
  clock?: () => number;
  /** Milliseconds from any start, for timing things. It never steps. */
  stopwatch?: () => number;
  /** The milliseconds for which this process has had a processor, where the runtime tells. */
  processorTime?: () => number;
  /** For how many milliseconds a failing database is tried again. */
  patience?: number;
  /** Asks for chores to run now. It must neither wait nor throw. */
  wake?: () => void;
  /** Only a database in a local file has a disk that the gateway can measure. */
  diskSpace?: Surroundings["diskSpace"];
  afterCommit?: Surroundings["afterCommit"];
}

/** Roughly the bytes of rows cached for all tenants together. */
const CACHE_WEIGHT = 32 * 1024 * 1024;
const WRITER_WEIGHT = 4096;

export class Store {
  readonly vault: Vault;
  readonly keyring: Keyring;
  readonly clock: () => number;
  readonly stopwatch: () => number;
  readonly diskSpace: Surroundings["diskSpace"];
  /** Drizzle, for queries only. They read the database, never a cache. */
  readonly query: SqliteRemoteDatabase;
  readonly counts = { commits: 0, entries: 0 };
  readonly #around: Surroundings;
  readonly #timeShares: TimeShares;
  readonly #recent = new LRUCache<string, Writer>({ maxSize: CACHE_WEIGHT });
  /** A writer with work to do is held here too, so that evicting it gives its tenant no second one. */
  readonly #working = new Map<string, Writer>();

  private constructor(options: StoreOptions) {
    const { database, clock = Date.now, patience = PATIENCE, wake = () => {} } = options;
    this.vault = new Vault(options.secret, options.nextSecret);
    this.keyring = new Keyring(this.vault);
    this.clock = clock;
    this.stopwatch = options.stopwatch ?? (() => performance.now());
    this.diskSpace = options.diskSpace ?? (() => "plenty");
    this.#timeShares = new TimeShares(this.stopwatch, options.processorTime ?? this.stopwatch);
    const onBatch = this.#onBatch.bind(this);
    const onIdle = ({ tenantId }: Writer) => this.#working.delete(tenantId);
    this.#around = {
      database,
      keyring: this.keyring,
      clock,
      patience,
      onBatch,
      isAlone: () => this.#working.size === 1,
      onIdle,
      wake,
      diskSpace: this.diskSpace,
      afterCommit: options.afterCommit,
    };

    const select = async (queries: { sql: string; params: unknown[]; method: string }[]) => {
      const all = await this.read(queries.map(({ sql, params }) => ({ sql, args: params as [] })));
      return all.map((rows, at) => ({
        rows: (queries[at]?.method === "get" ? rows[0] : rows) as [],
      }));
    };
    this.query = drizzle(
      async (sql, params, method) => (await select([{ sql, params, method }]))[0] as { rows: [] },
      select,
    );
  }

  /** Migrates, makes the first signing key if there is none, and checks the master secret. */
  static async open(options: StoreOptions): Promise<Store> {
    const store = new Store(options);
    let key = await readIfCurrent(options.database, SELECT_SIGNING_KEY);
    if (!key) {
      await migrate(options.database, store.#around.patience);
      [key = []] = await store.read([SELECT_SIGNING_KEY]);
    }
    if (key.length === 0) key = await store.addSigningKey(1);
    await store.keyring.open(key);
    return store;
  }

  read(statements: Statement[]): Promise<Rows[]> {
    return withRetries(this.#around.patience, () =>
      this.#around.database.batch(statements, "read"),
    );
  }

  /** Only for rows that no decision reads, and statements that do no harm when sent twice. */
  write(statements: Statement[]): Promise<Rows[]> {
    return withRetries(this.#around.patience, () =>
      this.#around.database.batch(statements, "write"),
    );
  }

  /** Gives the rows of `SELECT_SIGNING_KEY` afterwards. */
  async addSigningKey(generation: number): Promise<Rows> {
    const statements = this.keyring.add(generation, this.clock());
    return (await this.write([...statements, SELECT_SIGNING_KEY])).at(-1) ?? [];
  }

  /** Runs the work in its tenant's order, and resolves only when its entries are durable. */
  change<Result>(tenantId: string, work: Work<Result>): Promise<Result> {
    return this.#timeShares.run(tenantId, work, (timed) => {
      const writer = this.#writerOf(tenantId) ?? new Writer(tenantId, this.#around);
      this.#working.set(tenantId, writer);
      return writer.submit(timed);
    });
  }

  /** Makes the tenant's next change start from the database. */
  forget(tenantId: string): void {
    this.#writerOf(tenantId)?.forget();
  }

  #writerOf(tenantId: string): Writer | undefined {
    return this.#working.get(tenantId) ?? this.#recent.get(tenantId);
  }

  #onBatch(writer: Writer, entries: number): void {
    if (entries > 0) this.counts.commits++;
    this.counts.entries += entries;
    if (writer.weight > CACHE_WEIGHT) writer.forget();
    // The cache weighs a value only when it is new there.
    this.#recent.delete(writer.tenantId);
    this.#recent.set(writer.tenantId, writer, { size: WRITER_WEIGHT + writer.weight });
  }
}
