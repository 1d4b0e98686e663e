/** Programs that download and upload, or that make and read keys. */
import type { Programs } from "../invocation.ts";
import { nameOf, opaque } from "../model.ts";
import { parseOptions } from "../options.ts";

const CURL_BODIES = "-d -F --data --data-binary --data-raw --data-urlencode --json --form";
const CURL_OPTIONS = `${CURL_BODIES} -o -T -H -X -u -A -e -b -c -m -w -x -E -K --output --output-dir
  --upload-file --header --request --user --key --cert --cacert --netrc-file`;

export const TRANSFERS: Programs = {
  curl(run) {
    const { operands, values, has } = parseOptions(run.args, CURL_OPTIONS);
    const named = has("-O --remote-name") ? operands.map(nameOf) : [];
    const [directory] = values("--output-dir");
    run.write(
      [...values("-o --output"), ...named].map((file) =>
        directory ? `${directory}/${file}` : file,
      ),
    );
    const bodies = values(CURL_BODIES).flatMap(
      (body) => /^(?:[\w-]*=?@|\w+=<)([^;]+)/.exec(body)?.[1] ?? [],
    );
    const local = operands.flatMap((address) => /^file:\/\/(.*)/.exec(address)?.[1] ?? []);
    // A token in a header is in its proper use, unless headers are shown. A whole file in the body is being sent away.
    const pasted = has(CURL_BODIES) && !has("-H --header -u --user") ? run.context.carried : [];
    if (has("-v --verbose --trace --trace-ascii")) run.analysis.reveal(run.context.carried);
    run.analysis.reveal(pasted.filter(({ kind }) => kind === "file"));
    run.analysis.reveal(run.read([...bodies, ...values("-T --upload-file"), ...local]));
  },
  wget(run) {
    const valued = "-O -P -o --output-document --directory-prefix --post-file --body-file --header";
    const { operands, values, has } = parseOptions(run.args, valued);
    const [directory = "."] = values("-P --directory-prefix");
    const named = operands.map((address) => `${directory}/${nameOf(address)}`);
    run.write(has("-O --output-document --spider") ? values("-O --output-document") : named);
    run.analysis.reveal(run.read(values("--post-file --body-file")));
  },
  openssl(run) {
    const { values } = parseOptions(run.args, "-in -out -keyout");
    run.write(values("-out -keyout"));
    const printsInput = /^(rsa|ec|pkey|pkcs8|pkcs12|base64|enc)$/.test(run.args[0] ?? "");
    const isQuiet =
      run.args.some((arg) => /^-(noout|pubout|out)$/.test(arg)) && !run.args.includes("-text");
    return printsInput && !isQuiet ? opaque(run.readOrInput(values("-in"))) : undefined;
  },
  "ssh-keygen"(run) {
    const { values, has } = parseOptions(run.args, "-f -t -b -C -N -P -F -R -E");
    return has("-l -y -F -R -e") ? undefined : run.write(values("-f"));
  },
};
