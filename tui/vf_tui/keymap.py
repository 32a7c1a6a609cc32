"""The user's own keys, from `keys.toml`, checked against those of every screen."""

import tomllib
from difflib import get_close_matches
from itertools import product
from pathlib import Path

from textual.binding import Binding
from textual.keys import Keys
from textual.widget import Widget

from vf_engine.errors import InputError
from vf_tui.preferences import keys_path
from vf_tui.screens.browser.screen import BrowserScreen
from vf_tui.screens.compare.screen import PairsScreen, RunTableScreen
from vf_tui.screens.curves.grid import ChartGrid
from vf_tui.screens.curves.screen import CurvesScreen
from vf_tui.screens.curves.task import TaskStepsScreen
from vf_tui.screens.episode.screen import EpisodeScreen
from vf_tui.screens.findings.screen import FindingsScreen
from vf_tui.screens.log.screen import LogScreen
from vf_tui.screens.log.stack import StackScreen
from vf_tui.screens.monitor.screen import MonitorScreen
from vf_tui.screens.overview.dashboard import Dashboard
from vf_tui.screens.overview.screen import OverviewScreen
from vf_tui.screens.overview.settings import SettingsScreen
from vf_tui.screens.search.screen import SearchScreen
from vf_tui.screens.side_by_side.original import BesideOriginalScreen
from vf_tui.screens.side_by_side.screen import SideBySideScreen
from vf_tui.screens.tasks.screen import GroupsScreen
from vf_tui.screens.tokens.screen import TokensScreen
from vf_tui.screens.tokens.view import TokenView
from vf_tui.screens.turns.screen import TurnsScreen
from vf_tui.screens.values.screen import ValuesScreen
from vf_tui.widgets.input_bar import InputBar
from vf_tui.widgets.page_view import PageView
from vf_tui.widgets.row_list import RowList

SCREENS = (
    BrowserScreen,
    LogScreen,
    StackScreen,
    MonitorScreen,
    SearchScreen,
    SideBySideScreen,
    PairsScreen,
    RunTableScreen,
    OverviewScreen,
    SettingsScreen,
    GroupsScreen,
    EpisodeScreen,
    BesideOriginalScreen,
    TurnsScreen,
    FindingsScreen,
    ValuesScreen,
    CurvesScreen,
    TaskStepsScreen,
    TokensScreen,
)
"""Every screen that has keys of its own."""
VIEWS: dict[type[Widget], type[Widget]] = {
    CurvesScreen: ChartGrid,
    OverviewScreen: Dashboard,
    TokensScreen: TokenView,
}
"""Of the screens that have neither a list nor a page."""
_SPELLINGS = {
    "esc": "escape",
    "pgup": "pageup",
    "pgdn": "pagedown",
    "return": "enter",
    ",": "comma",
}


def keymap() -> dict[str, str]:
    """A line such as `pause = "p"` gives an action other keys. Raises InputError."""
    path = keys_path()
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise InputError(f"can't read {path}: {error}") from None
    # Only now, since a text area is slow to import.
    from vf_tui.screens.episode.fork_dialog import ForkDialog
    from vf_tui.screens.episode.reply.dialog import ReplyDialog

    forms = ForkDialog, ReplyDialog
    known = {
        name
        for name, _ in default_keys(*SCREENS, *forms, RowList, PageView, InputBar, *VIEWS.values())
    }
    remapped = {}
    for name, keys in given.items():
        action = name.lower().replace("_", "-")
        if action not in known:
            nearest = get_close_matches(action, known, n=1)
            guess = f"did you mean {nearest[0]}? " if nearest else ""
            raise InputError(f"{path}: no action is called {name!r}; {guess}`?` lists the names")
        listed = keys if keys and isinstance(keys, list) else [keys]
        remapped[action] = ",".join(_key(key, path) for key in listed)
    for screen in SCREENS:
        views = [VIEWS[screen]] if screen in VIEWS else [RowList, PageView]
        _refuse_clashes(default_keys(screen, *views), remapped, path)
    for form in forms:
        _refuse_clashes(default_keys(form), remapped, path)
    return remapped


def default_keys(*widgets: type[Widget]) -> list[tuple[str, str]]:
    """Each action's name and its keys, inherited ones included."""
    return [
        (binding.id, binding.key)
        for widget in widgets
        for owner in widget.__mro__
        for binding in vars(owner).get("BINDINGS", ())
        if isinstance(binding, Binding) and binding.id
    ]


def _refuse_clashes(defaults: list[tuple[str, str]], remapped: dict[str, str], path: Path) -> None:
    changed = [(name, keys) for name, keys in defaults if name in remapped]
    for (name, keys), (other, other_keys) in product(changed, defaults):
        shared = _key_set(remapped[name]) & _key_set(remapped.get(other, other_keys))
        # Some actions share a key already, since they are never offered together.
        clashes = shared - (_key_set(keys) & _key_set(other_keys))
        if clashes and name != other:
            raise InputError(
                f"{path}: {name} and {other} would share the key {min(clashes)}; "
                f"give one of them another"
            )


def _key_set(keys: str) -> set[str]:
    """As Textual spells them, so that `?` and `question_mark` are the same."""
    return {binding.key for binding in Binding.make_bindings([(keys, "")])}


def _key(typed: object, path: Path) -> str:
    key = str(typed) if len(str(typed)) == 1 else str(typed).lower()
    key = _SPELLINGS.get(key, key)
    last = key.rpartition("+")[2]
    if (
        len(key) == 1
        or key == "comma"
        or last in {each.value for each in Keys}
        or (len(last) == 1 and "," not in key)
    ):
        return key
    raise InputError(f'{path}: {typed!r} is not a key; write "p", "ctrl+p", "f2" or a list of them')
