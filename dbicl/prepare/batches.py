"""Removes batch effects from each row, sparing what the user protects."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.prepare.correction import Correction
from dbicl.prepare.options import Preparation, design_of, sample_classes
from dbicl.prepare.scales import class_means, mean, only_finite, shift, to_additive

_CLEAR_EFFECT = 4.0
"""In standard errors."""


class Batches(NamedTuple):
    classes: Array
    """Each sample's batch, numbered from 0."""
    design: Array | None = None
    """Samples × centred terms, whose effects are protected."""

    @property
    def freedom(self) -> float:
        """The share of a row's variation that is still its own after its batch means are taken away."""
        return (len(self.classes) - int(self.classes.max()) - 1) / (len(self.classes) - 1)

    def within(self, terms: Array) -> Array:
        """What is left of these samples × terms after their batch means."""
        return np.asarray(terms - class_means(terms.T, self.classes)[:, self.classes].T)

    def inside_share(self, terms: Array) -> float:
        """Of the variation along these centred terms, the share that lies within batches."""
        return float(np.square(self.within(terms)).sum() / np.square(terms).sum())

    def remove(self, values: Array, correction: Correction) -> Array:
        """Give each row one mean in every batch, but for protected effects, on the scale where they add."""
        scale, finite = correction.scale, only_finite(values)
        effects = np.zeros(1)
        if self.design is not None:
            additive = to_additive(np.maximum(finite, 0.5) if correction.counts else finite, scale)
            fitted, kept = self._protected(additive, self.design)
            finite, effects = shift(finite, fitted, scale), fitted - kept
        if correction.counts:
            means = to_additive(class_means(finite, self.classes), scale)
        else:
            means = class_means(to_additive(finite, scale), self.classes)
        between = np.nan_to_num(means - mean(means, axis=1)[:, None])[:, self.classes]
        return shift(values, between + effects, scale)

    def _protected(self, additive: Array, design: Array) -> tuple[Array, Array]:
        """Each row's least-squares fit of the design beside the batches, and how much of that to keep.

        Confounding makes the fit noisy, and noise that all rows had along the design would be a module. So
        an effect that is not clear is scaled to the size that chance gives it in a balanced study.
        """
        present = ~np.isnan(additive)
        inside = np.nan_to_num(additive - class_means(additive, self.classes)[:, self.classes])
        # The design's cross-products within batches, over the cells that each row has.
        n_terms = design.shape[1]
        sums = np.stack(
            [class_means(np.where(present, term, np.nan), self.classes) for term in design.T], axis=2
        )
        sizes = present @ np.equal.outer(self.classes, np.arange(sums.shape[1])).astype(float)
        sums = np.nan_to_num(sums) * np.sqrt(sizes)[..., None]
        products = present @ (design[:, :, None] * design[:, None]).reshape(len(design), -1)
        weights, axes = np.linalg.eigh(
            products.reshape(-1, n_terms, n_terms) - sums.transpose(0, 2, 1) @ sums
        )
        moments = inside @ design
        along = np.einsum("rij,ri->rj", axes, moments) / np.where(weights > 1e-8, weights, np.inf)
        slopes = np.einsum("rij,rj->ri", axes, along)
        fitted, explained = slopes @ design.T, np.maximum((slopes * moments).sum(axis=1), 0)
        spare = np.maximum(present.sum(axis=1) - self.classes.max() - 1 - n_terms, 1)
        noise = np.maximum((inside**2).sum(axis=1) - explained, 0) / spare
        clear = explained > noise * (n_terms - 1 + _CLEAR_EFFECT**2 * (1 + 10 / spare))
        honest = np.sqrt(explained / np.maximum((fitted**2 * present).sum(axis=1), 1e-300))
        return fitted, fitted * np.where(clear, 1, np.minimum(honest, 1))[:, None]


def batches_of(preparation: Preparation, axes: xr.Dataset) -> Batches | None:
    classes = sample_classes("batch", preparation.batch, axes)
    if classes is None:
        return None
    if classes.max() + 1 == len(classes):
        raise InputError("batch puts every sample in a batch of its own, so removing it would leave nothing.")
    groups = sample_classes("groups", preparation.groups, axes)
    if (
        groups is not None
        and len(set(zip(classes, groups, strict=True))) == classes.max() + 1
        and groups.any()
    ):
        raise InputError(
            "Each batch holds one condition only, so removing batch would remove the conditions."
        )
    batches = Batches(classes, design_of(preparation.protect, axes))
    if (
        batches.design is not None
        and np.linalg.svd(batches.within(batches.design), compute_uv=False)[-1] < 1e-6
    ):
        raise InputError(
            "protect and batch are wholly confounded: no batch holds samples on both sides of a protected "
            "difference, so no correction can tell them apart. Leave out batch, or protect less."
        )
    return batches
