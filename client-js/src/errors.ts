/** What the client throws. A call that fails is no error: it is a `Call` whose status is `failed`. */
import type { Schemas } from "./types.js";

export class ExuluError extends Error {
  override name = "ExuluError";
  /** Whether the platform may have carried the request out all the same. */
  mayHaveHappened = false;
  /** For `execute`, the key with which to ask again without making a second call. */
  idempotencyKey?: string;
  /** The HTTP status, if there was a reply. */
  status?: number;
  /** How many seconds the reply asked the client to wait. */
  retryAfter?: number;
}

/** The platform answered with a problem. `code` says which, and `errors` names any fields that are wrong. */
export class Refused extends ExuluError {
  override name = "Refused";
  readonly code: string;
  readonly errors: Schemas["FieldProblem"][];
  /** The refusal in words for a model. */
  readonly modelOutput: string;

  constructor(problem: Pick<Schemas["Problem"], "status" | "code" | "detail"> & Partial<Schemas["Problem"]>) {
    super(problem.detail);
    this.status = problem.status;
    this.code = problem.code;
    this.errors = problem.errors ?? [];
    this.modelOutput = problem.model_output ?? `The request was refused, and nothing was run. ${problem.detail}`;
  }
}

/** No whole reply came: the platform is down, the address is wrong, or the connection broke. */
export class Unreachable extends ExuluError {
  override name = "Unreachable";
}

/** The reply is not the platform's. It may be a proxy's page, a redirect, or another site. */
export class UnexpectedReply extends ExuluError {
  override name = "UnexpectedReply";
}

export function isRefusal(error: unknown, code: string): error is Refused {
  return error instanceof Refused && error.code === code;
}
