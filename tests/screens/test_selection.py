from support.runs import Saved
from support.saved import v1_episode, v1_trace, write
from vf_tui.watched import Watched


def test_a_filter_that_waits_for_its_pass_does_not_keep_the_fault_of_its_first_letters():
    watched = Watched(Saved(write("traces.jsonl", v1_episode(v1_trace()))).reader)
    watched.selection.text = "said"
    assert "needs a value" in watched.select().problem
    watched.selection.text = "said:answer"
    assert (watched.select().is_ready, watched.selection.problem) == (False, None)
