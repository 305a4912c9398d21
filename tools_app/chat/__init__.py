"""An agent's own model, holding a conversation and calling tools.

`loop.py` lets the model and its tools take turns, for a stored conversation (`turn.py`) and for an agent that another
one asks (`delegation.py`). `conversations.py` decides which turn runs next.

Importing pydantic-ai takes a second. So `upkeep.py`, which every process runs, reaches it only when a turn starts.
"""
