"""Steps whose work depends on the result: storing, exporting, scoring and enriching."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse, stats

import dbicl
from benchmarks.steps.cases import Case, Step


def _members(result: dbicl.Biclusters) -> pd.DataFrame:
    sides = [
        ("feature", result.n_rows, result.row_indices, result.row_signs),
        ("sample", result.n_cols, result.col_indices, result.col_signs),
    ]
    tables = [
        pd.DataFrame(
            {
                "bicluster": np.repeat(result.ids, sizes),
                "axis": axis,
                "label": result.axes.indexes[axis][positions],
                "position": positions,
                "sign": signs,
            }
        )
        for axis, sizes, positions, signs in sides
    ]
    return pd.concat(tables).sort_values("bicluster", kind="stable")


def _masks(result: dbicl.Biclusters) -> list[pd.DataFrame]:
    sides = [("feature", result.n_rows, result.row_indices), ("sample", result.n_cols, result.col_indices)]
    masks = []
    for axis, sizes, positions in sides:
        mask = np.zeros((result.axes.sizes[axis], len(result)), np.int8)
        mask[positions, np.repeat(np.arange(len(result)), sizes)] = 1
        masks.append(pd.DataFrame(mask, result.axes.indexes[axis]).add_prefix("bicluster"))
    return masks


def storing(case: Case) -> Iterator[Step]:
    def load() -> xr.Dataset:
        return xr.open_zarr(case.saved, consolidated=False, chunks=None).load()

    stored = load().drop_encoding()
    yield Step(
        "`save`",
        lambda: case.result.save(case.new_path(".zarr")),
        "`to_zarr`",
        lambda: stored.to_zarr(case.new_path(".zarr"), consolidated=False),
    )
    yield Step("`open_result`", lambda: dbicl.open_result(case.saved), "`open_zarr`, `load`", load)


def browsing(case: Case) -> Iterator[Step]:
    result, first = case.result, case.result[0]
    yield Step("`to_frame`, `sort`, `repr`", lambda: (result.to_frame(), result.sort("n_rows"), repr(result)))
    yield Step("`filter`", lambda: result.filter(min_rows=5, features=first.features[:1]))
    yield Step("`members`", result.members, "`DataFrame`, `concat`", lambda: _members(result))
    yield Step(
        "`to_varm`, `to_obsm`",
        lambda: (result.to_varm(), result.to_obsm()),
        "`DataFrame`",
        lambda: _masks(result),
    )
    yield Step(
        "`submatrix`",
        lambda: first.submatrix(case.matrix),
        "`sel`",
        lambda: case.matrix.sel(feature=first.features, sample=first.samples),
    )


def exporting(case: Case) -> Iterator[Step]:
    import anndata

    result = case.result

    def lines() -> None:
        case.new_path().write_text("\n".join("\t".join([*each.features, *each.samples]) for each in result))

    def document() -> None:
        fields = ("features", "rows", "signs", "samples", "cols", "col_signs", "levels")
        listed = [{field: getattr(each, field).tolist() for field in fields} for each in result]
        case.new_path().write_text(json.dumps(listed))

    def annotated() -> None:
        varm, obsm = _masks(result)
        anndata.AnnData(obs=obsm[[]], var=varm[[]], obsm={"a": obsm}, varm={"a": varm}).write(case.new_path())

    bare = {
        "tsv": ("`to_csv`", lambda: _members(result).to_csv(case.new_path(), sep="\t", index=False)),
        "parquet": ("`to_parquet`", lambda: _members(result).to_parquet(case.new_path(), index=False)),
        "gmt": ("`join`", lines),
        "blocks": ("`join`", lines),
        "json": ("`json.dumps`", document),
        "biclust": ("`to_csv`", lambda: [mask.to_csv(case.new_path(), sep="\t") for mask in _masks(result)]),
        "h5ad": ("`AnnData.write`", annotated),
    }
    for kind, (name, write) in bare.items():
        suffix = "" if kind == "biclust" else f".{kind}"
        yield Step(
            f"`export`, {kind}", lambda: result.export(case.new_path(suffix), format=kind), name, write
        )


def analysing(case: Case) -> Iterator[Step]:
    from sklearn.metrics import consensus_score

    result, masks = case.result, case.result.biclusters_

    def read_sets() -> list[list[str]]:
        return [list(dict.fromkeys(line.split("\t")[2:])) for line in case.gmt.read_text().splitlines()]

    def tails() -> np.ndarray:
        sets = read_sets()
        genes, sizes = case.frame.index.get_indexer(np.concatenate(sets)), np.array(list(map(len, sets)))
        members = sparse.csr_array(
            (np.ones(len(genes)), genes, np.append(0, sizes.cumsum())), (len(sets), len(case.frame))
        )
        return stats.hypergeom.sf(members @ masks[0].T - 1, len(case.frame), sizes[:, None], result.n_rows)

    def tests() -> None:
        tissue, age = case.sheet["tissue"].to_numpy(), case.sheet["age"].to_numpy()
        levels = result.activity().to_numpy().T
        stats.pearsonr(stats.rankdata(levels, axis=1), stats.rankdata(age), axis=1)
        for level in "ABCD":
            stats.mannwhitneyu(levels[:, tissue == level], levels[:, tissue != level], axis=1)
        for each in result:
            stats.mannwhitneyu(age[each.cols], np.delete(age, each.cols))
            stats.kendalltau(each.levels, age[each.cols])
            for inside in (tissue[each.cols] == level for level in "ABCD"):
                if 1 < inside.sum() < len(inside):
                    stats.mannwhitneyu(each.levels[inside], each.levels[~inside])

    yield Step(
        "`scores.summary`",
        lambda: dbicl.scores.summary(result, result),
        "`consensus_score`",
        lambda: consensus_score(masks, masks),
    )
    yield Step("`read_gene_sets`", lambda: dbicl.read_gene_sets(case.gmt), "`split`", read_sets)
    yield Step("`enrich`", lambda: dbicl.enrich(result, case.gmt), "`split`, `hypergeom.sf`", tails)
    yield Step(
        "`associate`", lambda: dbicl.associate(result, case.sheet), "`mannwhitneyu`, `kendalltau`", tests
    )
