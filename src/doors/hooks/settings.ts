/** Adds the hook to a host's settings, or takes it out. All else in the file stays. */
import {
  applyEdits,
  type JSONPath,
  type JSONVisitor,
  modify,
  parse,
  printParseErrorCode,
  visit,
} from "jsonc-parser";
import { GatehouseError } from "../../base/errors.ts";
import { isObject } from "../../wire/json.ts";
import type { HostName } from "./hosts.ts";
import { commandOf, type Install, readInstall, timeoutOf } from "./installs.ts";
import { LAYOUTS } from "./layouts.ts";

/** A host's settings. An empty `text` stands for no file. */
export interface Settings {
  host: HostName;
  file: string;
  text: string;
  /** The words that start this program, quoted for a shell. */
  self: string;
}

/** One of Gatehouse's handlers, and its place in an event's list. */
export interface Found {
  install: Install;
  handler: Record<string, unknown>;
  group: number;
  /** Its place within the group. */
  index: number;
  isAlone: boolean;
}

export function invalid(file: string, fault: string): GatehouseError {
  return new GatehouseError("SETTINGS_INVALID", `${file}${fault}. Nothing was changed.`);
}

function parseSettings(text: string, file: string): Record<string, unknown> {
  const names: Set<string>[] = [];
  const events: JSONVisitor = {
    onError(code, _offset, _length, line) {
      const cause = `this is not valid JSON (${printParseErrorCode(code)}). Check its quotes and commas`;
      throw invalid(file, `:${line + 1}: ${cause}`);
    },
    onObjectBegin: () => void names.push(new Set()),
    onObjectEnd: () => void names.pop(),
    // An edit would go to the first of the two, and a host reads the last.
    onObjectProperty(name, _offset, _length, line, _column, parents) {
      const isEdited = [...parents(), name][0] === "hooks";
      if (isEdited && names.at(-1)?.has(name)) {
        throw invalid(file, `:${line + 1}: "${name}" is given twice. Merge the two`);
      }
      names.at(-1)?.add(name);
    },
  };
  visit(text, events, { allowTrailingComma: true });
  const settings = parse(text);
  if (!isObject(settings)) throw invalid(file, " must hold a JSON object");
  if (!isObject(settings.hooks ?? {})) throw invalid(file, ': "hooks" must be an object');
  return settings;
}

function jsonOf({ host, file, text }: Settings): string {
  if (!text.trim()) return "{}\n";
  const [start, end] = LAYOUTS[host].wrapper ?? [];
  if (!start || !end) return text;
  const json = /^const \{ hooks \} = (\{.*?^\}\r?\n)/ms.exec(text)?.[1];
  if (json) return json;
  throw invalid(file, " is not as Gatehouse wrote it. Move it away, and install again");
}

export function readSettings(settings: Settings): Record<string, unknown> {
  return parseSettings(jsonOf(settings), settings.file);
}

function listOf(settings: Settings, event: string): unknown[] | undefined {
  const list = Object(readSettings(settings).hooks)[event] ?? undefined;
  if (list === undefined || Array.isArray(list)) return list;
  throw invalid(settings.file, `: "hooks.${event}" must be a list`);
}

/** By default, those that run before a tool. */
export function findHandlers(
  settings: Settings,
  event = LAYOUTS[settings.host].before[0],
): Found[] {
  return (listOf(settings, event) ?? []).flatMap((entry, group) => {
    const handlers = isObject(entry) && Array.isArray(entry.hooks) ? entry.hooks : [entry];
    return handlers.flatMap((handler, index) => {
      const install = readInstall(String(handler?.command ?? handler?.bash), settings.self);
      return install ? [{ install, handler, group, index, isAlone: handlers.length === 1 }] : [];
    });
  });
}

export const installsIn = (settings: Settings): Install[] =>
  findHandlers(settings).map(({ install }) => install);

/** The text with these installs and no others. It is empty if nothing of the user's is left. */
export function withInstalls(settings: Settings, installs: Install[]): string {
  const { host, file } = settings;
  const { before, after, entry, header = {}, wrapper } = LAYOUTS[host];
  const original = jsonOf(settings);
  let text = original;
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const formattingOptions = { insertSpaces: indent[0] === " ", tabSize: indent.length };
  function set(path: JSONPath, value: unknown): void {
    text = applyEdits(text, modify(text, path, value, { formattingOptions }));
  }

  if (installs.length > 0) {
    const given = readSettings(settings);
    for (const [name, value] of Object.entries(header)) if (!(name in given)) set([name], value);
    if (given.hooks === null) set(["hooks"], {});
  }
  for (const event of [...before, ...after]) {
    const list = listOf(settings, event);
    const found = findHandlers(settings, event);
    const wanted = installs.map((install) =>
      entry(commandOf(host, install), timeoutOf(install), before.includes(event)),
    );
    // Entries are replaced where they stand, since Codex knows the hooks that it trusts by position.
    const kept = found.filter(({ isAlone }) => isAlone).slice(0, wanted.length);
    for (const [index, { group }] of kept.entries()) {
      if (!Bun.deepEquals(list?.[group], wanted[index]))
        set(["hooks", event, group], wanted[index]);
    }
    for (const { group, index } of found.filter((one) => !kept.includes(one)).reverse()) {
      const isLast = (parse(text).hooks[event][group].hooks?.length ?? 1) === 1;
      set(["hooks", event, group, ...(isLast ? [] : ["hooks", index])], undefined);
    }
    if (!list && wanted.length > 0) set(["hooks", event], wanted);
    else for (const added of wanted.slice(kept.length)) set(["hooks", event, -1], added);
    if (found.length > 0 && parse(text).hooks[event].length === 0) set(["hooks", event], undefined);
  }
  if (text === original) return settings.text;
  if (Bun.deepEquals(parse(text).hooks, {})) set(["hooks"], undefined);

  // What is saved must be readable, whatever the editing library made of an odd file.
  parseSettings(text, file);
  if (["{}", JSON.stringify(header)].includes(text.replace(/\s/g, ""))) return "";
  return wrapper ? wrapper.join(text) : text;
}
