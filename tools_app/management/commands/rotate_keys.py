from typing import Any

from django.core.management import CommandError

from tools_app.management.base import AppCommand
from tools_app.models import (
    Call,
    Connection,
    ConsentAttempt,
    Message,
    Schedule,
    SourceSession,
    SourceState,
    Variable,
    encryption,
)

# The models that have a `ciphertext`.
SEALED: tuple[Any, ...] = (Variable, Connection, ConsentAttempt, Call, Message, SourceState, SourceSession, Schedule)


class Command(AppCommand):
    help = "Encrypt every secret again with the first of EXULU_ENCRYPTION_KEYS. Safe to interrupt and to repeat."

    def handle(self, *args: Any, **options: Any) -> None:
        done, failures = 0, []
        for model in SEALED:
            if model is Call:  # The others have none.
                rows = Call.objects.unfinished()
            else:
                rows = model._default_manager
            sealed = rows.exclude(ciphertext="")
            for pk in list(sealed.values_list("pk", flat=True)):
                try:
                    # Row by row and by compare-and-set, so a secret that is changed meanwhile isn't put back.
                    while row := sealed.filter(pk=pk).first():
                        text = encryption.decrypt(row.ciphertext, what=f"the {model._meta.verbose_name} {str(row)!r}")
                        if sealed.filter(pk=pk, ciphertext=row.ciphertext).update(ciphertext=encryption.encrypt(text)):
                            done += 1
                            break
                except encryption.EncryptionKeyError as error:
                    failures.append(str(error))
        self.stdout.write(f"Encrypted {done} again with the first key.")
        if failures:
            raise CommandError("\n".join(failures))
