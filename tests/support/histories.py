"""How many random histories a state machine tries.

An ordinary run tries a few, and always the same. For a longer run with new ones, give their number:

    TEST_EXAMPLES=200 pytest tests/email_tools/outbox/test_any_history.py
"""

import os

from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

LONG_RUN = int(os.environ.get("TEST_EXAMPLES", 0))


def run_histories(new_machine, examples, steps=20):
    options = settings(
        max_examples=LONG_RUN or examples,
        stateful_step_count=steps,
        derandomize=not LONG_RUN,
        # Shrinking a history would take many minutes.
        phases=[Phase.generate],
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(new_machine, settings=options)
