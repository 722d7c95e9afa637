"""Prepares a matrix for tests that work below the public calls."""

import numpy as np

import dbicl
from dbicl.engine.runner import Engine
from dbicl.model.candidate import Candidate
from dbicl.model.matrix import axes_of
from dbicl.prepare.background import measure_background
from dbicl.prepare.options import Preparation
from dbicl.prepare.pipeline import prepare


def prepared_from(data, partition_rows=None, n_threads=1, **preparation):
    matrix = dbicl.open_matrix(data)
    return prepare(
        matrix, axes_of(matrix), Preparation(**preparation), Engine(dbicl.Threads(n_threads)), partition_rows
    )


def background_of(prepared):
    return measure_background(prepared)


def values_of(prepared):
    return np.concatenate(prepared.map_values(lambda values, first_row: values).gather(lambda values: values))


def candidate(rows, cols, **fields):
    return Candidate(np.array(rows), np.ones(len(rows), np.int8), np.array(cols), **fields)
