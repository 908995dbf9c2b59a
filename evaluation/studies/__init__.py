"""Traffic studies: designs side by side, judged against criteria."""

from evaluation.studies.criteria import Criteria, load_criteria
from evaluation.studies.outcome import Study
from evaluation.studies.running import study

__all__ = ["Criteria", "Study", "load_criteria", "study"]
