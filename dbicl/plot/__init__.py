"""Figures on matplotlib. Each takes ``ax``, or else makes a figure, and returns the axes."""

from importlib.util import find_spec

from dbicl.model.errors import InputError

if not (all(map(find_spec, ("matplotlib", "jinja2", "plotly")))):
    raise InputError(
        'Plots and reports need matplotlib, Jinja2 and Plotly. Install them: pip install "dbicl[plot]"'
    )

from dbicl.plot.dots import enrichment
from dbicl.plot.heatmaps import heatmap
from dbicl.plot.outcomes import activity_by, kaplan_meier
from dbicl.plot.overviews import activity, overlaps, overview
from dbicl.plot.profiles import profile
from dbicl.plot.traits import associations

__all__ = [
    "activity",
    "activity_by",
    "associations",
    "enrichment",
    "heatmap",
    "kaplan_meier",
    "overlaps",
    "overview",
    "profile",
]
