"""The wait while a new run loads its env, and why it could not."""

from dataclasses import dataclass

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message

from vf_engine.errors import InputError
from vf_engine.read.formats.opening import open_run
from vf_tui.launching.process import Launch
from vf_tui.launching.watching import POLL_SECONDS, ReplayWatch
from vf_tui.render.blocks import note
from vf_tui.screens.common.dialogs import Dialog
from vf_tui.watched import Watched
from vf_tui.widgets.page_view import PageView


@dataclass
class RunLaunched(Message):
    """The app is to open the run."""

    watched: Watched
    opening: "Opening | None" = None


@dataclass(frozen=True)
class Opening:
    """The episode that the user was in, to be opened again in the new run."""

    episode: str
    tab: str


class LoadingDialog(Dialog[Watched]):
    BINDINGS = [("escape", "dismiss")]
    AUTO_FOCUS = "PageView"
    DEFAULT_CSS = """
    LoadingDialog PageView { height: 1; }
    LoadingDialog.-failed PageView { height: 10; }
    """
    beat_seconds = POLL_SECONDS

    def __init__(self, title: str, launch: Launch | ReplayWatch) -> None:
        super().__init__()
        self._title, self._launch = title, launch
        self._view = PageView(has_cursor=False)
        self._is_handed_over = False

    def compose(self) -> ComposeResult:
        with Vertical() as frame:
            frame.border_title, frame.border_subtitle = self._title, "esc goes back"
            yield self._view

    def on_mount(self) -> None:
        self._view.show([note("loading", "Loading the environment…", "live")])

    def look_again(self) -> None:
        launch = self._launch
        if not launch.poll():
            return
        watch = launch if isinstance(launch, ReplayWatch) else None
        if launch.latest:
            try:
                watched = Watched(open_run(launch.latest.folder), replays=watch)
            except InputError as error:
                self._fail(str(error))
            else:
                self._is_handed_over = True
                self.dismiss(watched)
        elif launch.error:
            self._fail(launch.error, "It is tried again at the next save." if watch else "")

    def _fail(self, error: str, then: str = "") -> None:
        self.add_class("-failed")
        self._view.show([note("error", f"✗ {error}", "bad"), note("then", then)])

    def on_unmount(self) -> None:
        if not self._is_handed_over:
            self._launch.close()
