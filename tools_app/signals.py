from django.dispatch import Signal

# This is sent with `call=` after the commit, by the process that ended the call. If a receiver raises, the error is
# logged and changes nothing.
call_finished = Signal()

# This is sent in the same way when a call begins to wait for a person. `call.status` says for what.
call_waiting = Signal()

# This is sent with `username=` and `user=` when a person's erasure begins, so that a project can erase what its own
# tables hold. It is sent once for each name that they have had. `user` is None if the account was deleted earlier. If a
# receiver raises, the erasure stops.
erasing = Signal()

# These two are for the platform's own use. The first is sent after the commit, for every change of status. The second
# is sent inside the transaction of a move that webhooks or reviewers may have to hear of.
call_moved = Signal()
call_moving = Signal()

# This is for the platform's own use too. It is sent with `webhook=` when that webhook's receiver has answered 410.
receiver_gone = Signal()
