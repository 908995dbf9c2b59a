"""A column with few different texts, such as floors or dates, kept so that each is read once."""

from array import array


class Spellings:
    def __init__(self) -> None:
        self.first_places: dict[str, str] = {}  # where each text first stands, for messages
        self.indices = array("i")  # for each cell, the position of its text in `first_places`
        self._index_of: dict[str, int] = {}

    def add(self, text: str, place: str) -> None:
        if text not in self._index_of:
            self._index_of[text] = len(self._index_of)
            self.first_places[text] = place
        self.indices.append(self._index_of[text])
