"""The parts of `exulu serve` and `exulu worker`. Start reading at `parent.py`."""
