"""Where each episode lies in a journal."""

from array import array


class EpisodeSpans:
    """Byte offsets by episode number, which is all the locator that a row of ours needs.
    Both are 0 for an episode that has not begun."""

    def __init__(self) -> None:
        self.starts = array("q")
        self.ends = array("q")

    def grow_to(self, episodes: int) -> None:
        zeros = [0] * (episodes - len(self.starts))
        self.starts.extend(zeros)
        self.ends.extend(zeros)
