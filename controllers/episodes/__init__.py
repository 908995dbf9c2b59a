"""Stored episodes: their file, and the transitions that can be made from it."""

from controllers.episodes.files import StoredEpisodes, load_episodes
from controllers.episodes.outside import Recorder
from controllers.episodes.replaying import read_transitions, stream_transitions

__all__ = ["Recorder", "StoredEpisodes", "load_episodes", "read_transitions", "stream_transitions"]
