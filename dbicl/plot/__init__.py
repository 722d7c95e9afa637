"""Figures on matplotlib. Each takes ``ax``, or else makes a figure, and returns the axes."""

from importlib.util import find_spec

from dbicl.model.errors import InputError

if not (find_spec("matplotlib") and find_spec("jinja2")):
    raise InputError('Plots and reports need matplotlib and Jinja2. Install them: pip install "dbicl[plot]"')

from dbicl.plot.dots import enrichment
from dbicl.plot.heatmaps import heatmap
from dbicl.plot.overviews import overlaps, overview
from dbicl.plot.profiles import profile

__all__ = ["enrichment", "heatmap", "overlaps", "overview", "profile"]
