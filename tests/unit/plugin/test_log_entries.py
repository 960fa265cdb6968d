"""Evidence keeps a log entry whole or not at all."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.plugin import log_entries

OURS = """\
I0103 04:26:02.1 12 allocator.go:1] "Gathered" claim=<
\t{"metadata": {"namespace": "dra-mine"}}
\tmore
 > node="node-1\""""
OTHERS = 'E0103 04:26:03.1 12 queue.go:9] "Failed" err=<\n\tof dra-theirs\n >'
PANIC = """\
panic: runtime error: index out of range [1] with length 1

goroutine 7 [running]:
k8s.io/dynamic-resource-allocation/structured.(*allocator).allocateOne(0xc0)
\tallocator.go:90 +0x1d"""
RECOVERED = 'E0103 04:26:04.1 12 panic.go:1] "Observed a panic" stacktrace=<\n\tgoroutine 9 [running]:\n >'
LOG = "\n".join([OTHERS, OURS, OTHERS, PANIC, OTHERS, RECOVERED]) + "\n"


def as_a_runtime_stores_it(log):
    return "".join(
        f"2027-01-03T04:26:02.1Z stderr P {line[:9]}\n2027-01-03T04:26:02.1Z stderr F {line[9:]}\n"
        for line in log.splitlines()
    )


@pytest.mark.parametrize("log", [LOG, as_a_runtime_stores_it(LOG)], ids=["native", "kind"])
def test_the_checks_entries_and_every_panic_are_kept_whole(log):
    assert log_entries.about(log, ["dra-mine"]) == "\n".join([OURS, PANIC, RECOVERED])


def test_the_end_of_a_log_begins_with_an_entry():
    assert log_entries.ending(LOG, 7) == "\n".join([PANIC, OTHERS, RECOVERED])


def test_a_long_crash_keeps_its_cause():
    kept = log_entries.ending(PANIC + "\n\tanother goroutine" * 5000, 200)

    assert kept.startswith(PANIC)
    assert kept.endswith("[4705 more lines were cut]")


def test_a_log_without_headers_has_an_entry_for_each_line_that_is_not_indented():
    assert log_entries.about("one dra-mine\n  detail\ntwo\n  other", ["dra-mine"]) == "one dra-mine\n  detail"


@given(st.lists(st.sampled_from(LOG.splitlines()), min_size=1))
def test_no_line_is_lost(lines):
    assert "\n".join(log_entries.entries("\n".join(lines) + "\n")) == "\n".join(lines)
