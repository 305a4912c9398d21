import argparse
import itertools
import random
import signal
import sys
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2

import drill
from drill import faults, proofs, site
from drill.caller import Caller, Evidence
from drill.chatter import Chatter
from tests.support.waiting import wait_for

CALLERS = 24
CALLS_PER_FAULT = 150
CALLS_PER_CONVERSATION = 20
FROZEN = "frozen PostgreSQL"
IN_A_CALL = "MCP server during a call"
BETWEEN = "between steps and before a delivery"


def say(line: str) -> None:
    sys.stdout.write(f"{line}\n")
    sys.stdout.flush()


def plan(calls: int, dice: random.Random) -> list[str]:
    """Each kind of fault comes at least once, and a longer drill has more kills."""
    more_kills = dice.choices(faults.KILLED, [3, 3, 1, 1, 1], k=max(0, calls // CALLS_PER_FAULT - len(faults.KILLED)))
    kinds = [*faults.KILLED, *more_kills, FROZEN, IN_A_CALL, BETWEEN, *faults.MISBEHAVING]
    dice.shuffle(kinds)
    return kinds


def break_things(running: site.Site, evidence: Evidence, http: httpx2.Client, calls: int, seed: int) -> Counter[str]:
    """Makes the calls and conversations, and causes each fault at a moment set by how many calls are accepted."""
    dice, further_orders = random.Random(seed), itertools.count(calls)
    kinds = plan(calls, dice)
    share = calls / (len(kinds) + 1)

    def call(order: int, misbehaving_tool: str | None = None) -> None:
        Caller(running, evidence, http, order, seed).see_it_through(misbehaving_tool)

    def chat(number: int) -> None:
        Chatter(running, evidence, http, number, seed).talk()

    callers, made, chats = ThreadPoolExecutor(CALLERS), list[Future[None]](), list[Future[None]]()
    try:
        for number, kind in enumerate(kinds):
            # The calls are given out in shares, so that some are left for the faults after one that takes long.
            for order in range(len(made), round((number + 2) * share)):
                made.append(callers.submit(call, order))
                if order % CALLS_PER_CONVERSATION == 0:
                    chats.append(callers.submit(chat, len(chats)))
            moment = int((number + dice.uniform(0.2, 1)) * share)
            wait_for(lambda: sum(order < calls for order in evidence.calls.copy()) >= moment, 300)  # noqa: B023
            if kind == FROZEN:
                faults.freeze_database(running)
            elif kind == IN_A_CALL:
                faults.kill_source_in_a_call(running, next(further_orders), call)
            elif kind == BETWEEN:
                faults.kill_at_each_moment(running, next(further_orders), call)
            elif kind in faults.MISBEHAVING:
                faults.misbehave(running, kind, lambda tool: call(next(further_orders), tool))
            else:
                faults.kill(running, kind, dice)
        for future in [*made, *chats]:
            future.result()
    finally:
        callers.shutdown(wait=False, cancel_futures=True)
    return Counter(kinds)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m drill", description=drill.__doc__)
    parser.add_argument("--calls", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--without-claim-guard", action="store_true", help="Break the platform, to see the drill fail.")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    evidence, no_cookies = Evidence(), CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    with (
        site.running(claim_guard=not options.without_claim_guard) as running,
        httpx2.Client(base_url=running.nginx.url, timeout=30, trust_env=False, cookies=no_cookies) as http,
    ):
        caused = break_things(running, evidence, http, options.calls, options.seed)
        verdicts = proofs.check(running, evidence)
        [(taken_over,)] = running.rows("SELECT count(*) FROM tools_app_message WHERE interruptions > 0")
    outcomes = Counter(call["error"]["code"] if call["error"] else call["status"] for call in evidence.calls.values())
    say(f"Faults: {', '.join(f'{kind} {count}' for kind, count in sorted(caused.items()))}")
    say(f"Calls: {', '.join(f'{outcome} {count}' for outcome, count in outcomes.most_common())}")
    messages = sum(len(each.stored["messages"]) for each in evidence.conversations.values())
    say(f"Conversations: {len(evidence.conversations)}, with {messages} messages; {taken_over} replies were taken over")
    for claim, against in verdicts.items():
        say(f"{claim}: {f'FAILED, {len(against)} against, such as {against[0]}' if against else 'proved'}")
    return int(any(verdicts.values()))


sys.exit(main())
