/** The package's database thread. */

import { openLibsqlFile } from "./libsql-file.ts";
import { answerBatches } from "./thread.ts";

answerBatches(openLibsqlFile);
