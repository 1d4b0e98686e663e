/** The system calls that namespaces leave open, refused by a filter in classic BPF (seccomp(2)). */

interface Numbers {
  audit: number;
  ioctl: number;
  kill: number;
  socket: number;
  /** The kernel's keyrings hold secrets, and io_uring opens sockets unseen by this filter. */
  refused: number[];
}

const ARCHITECTURES: Record<string, Numbers> = {
  x64: { audit: 0xc000003e, ioctl: 16, kill: 62, socket: 41, refused: [248, 249, 250, 425] },
  arm64: { audit: 0xc00000b7, ioctl: 29, kill: 129, socket: 198, refused: [217, 218, 219, 425] },
};

/** TIOCSTI and TIOCLINUX put text into a terminal's input, as if the user had typed it. */
const TYPING = [0x5412, 0x541c];
/** A virtual machine's channel to its host belongs to no network namespace. */
const AF_VSOCK = 40;
/**
 * The command shares a process group with the cage, as it must to use the terminal. It may send its
 * group only what the cage survives: none, HUP, INT, QUIT, TERM, CONT, TSTP and WINCH.
 */
const GROUP_SIGNALS = [0, 1, 2, 3, 15, 18, 20, 28];
const FIRST_X32_CALL = 0x40000000;

/** Offsets in `struct seccomp_data`. Of an argument, the kernel uses only the low half. */
const AT = { call: 0, architecture: 4, first: 16, second: 24 };
const ALLOW = 0x7fff0000;
const EPERM = 0x00050001;
const ENOSYS = 0x00050026;

type Instruction = [code: number, skipIfTrue: number, skipIfFalse: number, value: number];

const load = (offset: number): Instruction => [0x20, 0, 0, offset];
const give = (result: number): Instruction => [0x06, 0, 0, result];
const ifEqual = (value: number, ...then: Instruction[]): Instruction[] => [
  [0x15, 0, then.length, value],
  ...then,
];
const refusing = (offset: number, values: number[]): Instruction[] => [
  load(offset),
  ...values.flatMap((value) => ifEqual(value, give(EPERM))),
  give(ALLOW),
];

const allowingOnly = (offset: number, values: number[]): Instruction[] => [
  load(offset),
  ...values.flatMap((value) => ifEqual(value, give(ALLOW))),
  give(EPERM),
];

/** Undefined on a processor whose numbers are not known. A 32-bit program can make no call. */
export function systemCallFilter(): Buffer | undefined {
  const numbers = ARCHITECTURES[process.arch];
  if (!numbers) return undefined;
  const program: Instruction[] = [
    load(AT.architecture),
    [0x15, 1, 0, numbers.audit],
    give(ENOSYS),
    load(AT.call),
    [0x35, 0, 1, FIRST_X32_CALL],
    give(ENOSYS),
    ...numbers.refused.flatMap((call) => ifEqual(call, give(ENOSYS))),
    ...ifEqual(numbers.ioctl, ...refusing(AT.second, TYPING)),
    ...ifEqual(
      numbers.kill,
      load(AT.first),
      ...ifEqual(0, ...allowingOnly(AT.second, GROUP_SIGNALS)),
      give(ALLOW),
    ),
    ...ifEqual(numbers.socket, ...refusing(AT.first, [AF_VSOCK])),
    give(ALLOW),
  ];
  const bytes = Buffer.alloc(8 * program.length);
  for (const [index, [code, skipIfTrue, skipIfFalse, value]] of program.entries()) {
    bytes.set([code, 0, skipIfTrue, skipIfFalse], 8 * index);
    bytes.writeUInt32LE(value, 8 * index + 4);
  }
  return bytes;
}
