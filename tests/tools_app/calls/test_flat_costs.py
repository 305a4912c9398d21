"""What a step, a file and a mail cost doesn't grow with how many there are."""

import json

from django.contrib.auth.models import User
from django.core import mail
from django.db.models.signals import post_init

from tests.support.waiting import wait_for
from tests.tools_app.steps.helpers import ended, step_of, tool_of
from tools_app import File
from tools_app.calls.notifying import courier, mailing
from tools_app.calls.running import pool
from tools_app.files import allowance, store
from tools_app.models import Delivery, FileTotal


def test_a_replay_makes_as_many_queries_after_many_steps_as_after_few(api, offer, statements):
    offer(lambda: "fine", id="look")
    offer(lambda: "paid", id="pay", needs_approval=True)

    def queries_to_resume(count):
        steps = ["look"] * count + ["pay"]
        call = api.call(offer(tool_of(f"with_{count}", lambda ctx: [ctx.step(each).result for each in steps])))
        wait_for(pool.is_idle)
        statements.clear()
        api.decide("approve", step_of(call))
        assert json.loads(ended(api, call)["result"]) == ["fine"] * count + ["paid"]
        return len([sql for sql in statements if '"step" > ' in sql])

    assert queries_to_resume(20) == queries_to_resume(1)


def test_storing_a_file_adds_up_no_others_and_the_total_stays_true(ada, statements, settings, tmp_path):
    settings.EXULU_FILES_URL = tmp_path.as_uri()
    first = store.save(File(b"one", name="a.txt"), ada)
    statements.clear()

    store.save(File(b"three", name="b.txt"), ada)
    store.delete(first)
    store.delete(first)

    assert not [sql for sql in statements if "SUM(" in sql or "COUNT(" in sql]
    assert FileTotal.objects.get().bytes == 5 + allowance.LEAST_BYTES == allowance.recount(ada.pk)


def test_a_mail_loads_only_its_own_reviewer(api, offer, finance, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
    finance.user_set.set(User.objects.create(username=f"r{n}", email=f"r{n}@example.com") for n in range(10))
    api.call(offer(lambda: "paid", id="pay", row={"approval": "reviewer", "reviewer_group": finance}))
    wait_for(lambda: len(mail.outbox) == 10 and courier.is_idle())
    delivery, loaded = Delivery.objects.first(), []

    def note(instance, **kwargs):
        loaded.append(instance.pk)

    post_init.connect(note, sender=User)
    assert mailing.send(delivery) == ""
    post_init.disconnect(note, sender=User)

    assert (loaded, len(mail.outbox)) == ([delivery.reviewer_id], 11)
