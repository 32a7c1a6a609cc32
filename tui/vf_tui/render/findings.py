"""Findings, as sentences with their filters."""

from typing import TYPE_CHECKING

from vf_engine.read.analysis.findings.leads import Finding
from vf_tui.render.lines import Line
from vf_tui.render.numbers import counted

if TYPE_CHECKING:
    from vf_engine.read.analysis.findings.sample import Sample

_FEW = 40


def filter_line(finding: Finding, *, names_run: bool = False) -> Line:
    where = f" of {finding.run}" if names_run else ""
    line: Line = [
        (finding.filter, "accent"),
        (f" · {counted(finding.episodes, 'episode')}{where}", "dim"),
    ]
    if finding.first:
        line.append((f" · first {finding.first}", "dim"))
    if finding.also:
        line.append((f" · much the same: {'  '.join(finding.also)}", "dim"))
    return line


def basis_text(sample: "Sample", findings: int) -> str:
    """What was looked at, and what finding nothing means."""
    read = len(sample.episodes)
    if not read:
        return "No episode here has finished."
    where = counted(read, "episode")
    if not sample.is_whole:
        where = f"a sample of {read:,} of {sample.finished:,} episodes"
    if findings:
        counts = "" if sample.is_whole else ", and counted in all"
        return f"Found in {where}{counts}. What goes with an outcome need not cause it."
    why = " With so few, only a very strong pattern could." if read < _FEW else ""
    if len(sample.subjects) == 1 and sample.has_only_flat_tasks:
        why = " Each task's rollouts all got the same reward."
    return f"Nothing stands out from chance in {where}.{why}"
