import { asc, count, desc, type SQL, sql } from "drizzle-orm";
import type { SQLiteColumn, SQLiteTable } from "drizzle-orm/sqlite-core";
import type { Store } from "../store/store.ts";

export interface PageQuery {
  limit: number;
  offset: number;
  sort?: string;
}

export interface PageFields {
  total: number;
  limit: number;
  offset: number;
  has_more: boolean;
}

/** A page of rows, newest first unless sorted otherwise, and their count at the same moment. */
export async function readPage<Table extends SQLiteTable>(
  { query }: Store,
  table: Table,
  where: SQL | undefined,
  age: SQLiteColumn,
  { limit, offset, sort = "created_at:desc" }: PageQuery,
  /** A query for the count, where counting the rows would take too long. */
  counter?: SQL<number>,
): Promise<[Table["$inferSelect"][], PageFields]> {
  const order = sort === "created_at:asc" ? asc(age) : desc(age);
  const source: SQLiteTable = table;
  const [rows, [counted]] = await query.batch([
    query.select().from(source).where(where).orderBy(order).limit(limit).offset(offset),
    counter
      ? query.select({ total: counter }).from(sql`(SELECT 1)`)
      : query.select({ total: count() }).from(source).where(where),
  ]);
  const total = counted?.total ?? 0;
  return [rows, { total, limit, offset, has_more: offset + rows.length < total }];
}
