"""`examples/openai_loop.py`, with the real `openai` package and a scripted model."""

import subprocess
import sys

from tests.support.environment import CHECKOUT, clean_environment
from tests.support.model import Ending, Model, Use
from tools_app.models import Call


def run_the_example(model, served, api):
    env = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "any", "EXULU_URL": served, "EXULU_TOKEN": api.token}
    return subprocess.run(
        [sys.executable, CHECKOUT / "examples" / "openai_loop.py", "scripted", "support", "Pay twice."],
        input="y\nn\n",
        env=clean_environment() | env,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def test_the_loop_runs_tools_asks_the_user_and_lets_the_model_mend_its_calls(any_database, served, api, offer):
    @offer(needs_approval=True)
    def pay(amount: int, note: str = "none"):
        return f"Paid {amount}, note: {note}."

    payments = [Use("pay", {"amount": amount, "note": None}) for amount in (1, 2)]
    with Model([Use("pay", '{"amount":'), Use("../../x")], payments, "Done.") as model:
        done = run_the_example(model, served, api)

    assert done.stdout.endswith("[y/N] Done.\n"), done.stderr
    assert model.requests[0]["tools"][0]["function"]["strict"] is True
    malformed, unknown, paid, denied = model.tool_results()
    assert ("Not valid JSON" in malformed, "no tool" in unknown, "denied" in denied) == (True, True, True)
    assert paid == "Paid 1, note: none."
    [conversation] = {call.conversation for call in Call.objects.all()}
    assert conversation


def test_a_reply_that_was_cut_off_makes_no_call(any_database, served, api, offer):
    offer(lambda: "Sent.", id="send")
    with Model([Use("send"), Ending("length")]) as model:
        done = run_the_example(model, served, api)

    assert (done.stdout, Call.objects.count()) == ("The model's reply was cut off.\n", 0)
