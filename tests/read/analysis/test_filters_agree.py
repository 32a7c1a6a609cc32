"""A filter means the same to a list, a curve and a page of examples."""

from support.other_logs import inspect_sample, write_eval
from support.runs import Saved
from support.saved import said, training_episode, write
from vf_engine.events.messages import Message
from vf_engine.read.analysis.curves.axis import Axis
from vf_engine.read.analysis.curves.charts import RunCurves
from vf_engine.read.analysis.examples import message_test
from vf_engine.read.analysis.results import finish
from vf_engine.read.analysis.scope import Scope
from vf_engine.read.analysis.terms import parse
from vf_tui.cli.where import selected


def test_a_filter_has_a_curve_though_a_metric_has_its_fields_name():
    write("run/traces.jsonl", *(training_episode(0, 1, n, metrics={"turns": 9}) for n in (1, 2)))
    reader = Saved("run").reader
    chart = finish(RunCurves(reader, "run").chart("turns<2", Axis("step"), (), Scope.of(reader)))
    assert [point.value for point in chart.series[0].points] == [1, 1]


def test_an_example_points_to_the_call_that_its_filter_found():
    call = {"id": "c", "function": {"name": "Search", "arguments": "{}"}}
    message = Message(said("assistant", tool_calls=[call]))
    shown = [message_test(parse(text))(message) for text in ("called:search", "called", "called:x")]
    assert shown == [True, True, False]


def test_an_inspect_tools_error_is_found_as_it_is_shown():
    sample = inspect_sample()
    sample["messages"] += [said("tool", "", error={"type": "timeout", "message": "oh"})]
    reader = Saved(write_eval("log.eval", [sample, inspect_sample(2)])).reader
    assert [row.id for row in selected(reader, ['result:"Error: oh"'])[0]] == ["t1r0"]
