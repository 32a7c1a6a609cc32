"""From the choice of a run to make, to that run on screen."""

from collections.abc import Callable
from functools import partial
from typing import Any

from textual.app import App

from vf_engine.errors import InputError
from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.read.reader import RunReader
from vf_tui.launching.process import Launch
from vf_tui.launching.setups import Rerun
from vf_tui.launching.trust import exposure_of, is_trusted
from vf_tui.launching.watching import ReplayWatch
from vf_tui.screens.common.sharing import tell
from vf_tui.screens.launch.consent import ConsentDialog
from vf_tui.screens.launch.loading import LoadingDialog, Opening, RunLaunched
from vf_tui.watched import Watched

NOT_RECORDED = (
    "Another program saved this run, so its requests were not recorded exactly. Run its env with "
    "`vf-tui run`, and that run can be replayed and forked."
)
TAPPED = (
    "A tap recorded this run, and saw only its model calls, so there is no env to replay or fork."
)


def can_be_replayed(run: RunReader) -> bool:
    return isinstance(run, JournalRun) and not run.store.started.is_tapped


def start_from(
    app: App[Any],
    parent: JournalRun,
    title: str,
    launch: Callable[[], Launch | ReplayWatch],
    *,
    goes_live: bool,
    opening: Opening | None = None,
    on_start: Callable[[], object] = lambda: None,
) -> None:
    def loaded(watched: Watched | None) -> None:
        if watched is not None:
            on_start()
            app.post_message(RunLaunched(watched, opening))

    _launch(app, parent, title, launch, loaded, goes_live=goes_live)


def rerun_ended(app: App[Any], watched: Watched, episodes: str) -> None:
    """The run goes live again, on the screens that are showing it."""

    def loaded(same_run: Watched | None) -> None:
        if same_run is not None:
            same_run.reader.close()

    if isinstance(run := watched.reader, JournalRun):
        launch = partial(Launch, Rerun(run.path.absolute(), episodes), {})
        _launch(app, run, "Run again", launch, loaded, goes_live=True)


def _launch(
    app: App[Any],
    parent: JournalRun,
    title: str,
    launch: Callable[[], Launch | ReplayWatch],
    loaded: Callable[[Watched | None], None],
    *,
    goes_live: bool,
) -> None:
    """Nothing is launched until the user trusts the parent."""

    def agreed(is_agreed: bool | None) -> None:
        if is_agreed:
            app.push_screen(LoadingDialog(title, launch()), loaded)

    if is_trusted(parent):
        agreed(True)
        return
    try:
        app.push_screen(ConsentDialog(exposure_of(parent), goes_live=goes_live), agreed)
    except InputError as error:
        tell(app, str(error), failed=True)
