"""Has Inspect write a log of COUNT samples, each a copy of one that it played with tools.

Usage: inspect_log.py COUNT PATH...
"""

import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import think

MODEL = "mockllm/model"
outputs = [
    ModelOutput.for_tool_call(MODEL, "think", {"thought": "Two and two. " * 30}),
    ModelOutput.from_content(MODEL, "It is 4. " * 50),
]
for output in outputs:
    output.usage = ModelUsage(input_tokens=100, output_tokens=100, total_tokens=200)
task = Task(
    [Sample("2+2?", target="4")], solver=[use_tools(think()), generate()], scorer=includes()
)
(played,) = eval(task, model=get_model(MODEL, custom_outputs=outputs), display="none")
log, ids = read_eval_log(played.location), list(range(int(sys.argv[1])))
log.samples = [log.samples[0].model_copy(update={"id": n, "input": f"Sum {n}"}) for n in ids]
log.eval.dataset.sample_ids, log.results.total_samples = ids, len(ids)
for path in sys.argv[2:]:
    write_eval_log(log, path)
