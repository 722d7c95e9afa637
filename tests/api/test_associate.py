import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dbicl
from dbicl.analysis.follow_up import evident_follow_up
from dbicl.analysis.traits import read_trait
from tests.results import result_of


def test_categories_by_membership_and_by_order():
    kind = ["a"] * 4 + ["b"] * 4 + ["c"] * 11 + [""]
    result = result_of([([0, 1], [*range(8), 19])], 2, 20, kind=("sample", kind))
    table = dbicl.associate(result).set_index(["test", "level"])
    assert len(table) == 4
    fisher = stats.fisher_exact([[4, 4], [0, 11]], alternative="greater").pvalue
    assert table.loc[("membership", "b"), ["p", "effect"]].tolist() == pytest.approx([fisher, 19 / 8])
    early = table.loc["order", "a"]
    assert (early.direction, early.effect, early.n_samples) == ("early", -1, 8)
    assert (early.p, early.bonferroni) == pytest.approx((2 / math.comb(8, 4), 8 / math.comb(8, 4)))
    np.testing.assert_allclose(table.q, stats.false_discovery_control(table.p))


def test_numbers_from_a_shuffled_sheet():
    result = result_of([([0, 1], [9, 8, 7, 6, 5, 10])], 2, 11)
    sheet = pd.DataFrame({"age": [*range(10), np.nan]}, [f"s{i}" for i in range(11)]).iloc[::-1]
    table = dbicl.associate(result, sheet).set_index("test")
    assert table.direction.to_dict() == {"membership": "higher", "order": "falls"}
    assert table.p.tolist() == pytest.approx([2 / math.comb(10, 5), 2 / math.factorial(5)])


def test_codes_identifiers_and_constants():
    coords = {"batch": [1, 2, 3] * 2, "barcode": list("uvwxyz"), "site": ["here"] * 6}
    result = result_of(
        [([0, 1], [0, 3, 1])], 2, 6, **{name: ("sample", each) for name, each in coords.items()}
    )
    table = dbicl.associate(result, categorical="batch")
    assert (set(table.annotation), set(table.level)) == ({"batch"}, {"1", "2", "3"})
    assert dbicl.associate(result[:0]).columns.equals(table.columns)
    with pytest.raises(dbicl.InputError, match="They have: batch, barcode, site"):
        dbicl.associate(result, annotations="sex")
    with pytest.raises(dbicl.InputError, match="sample sheet"):
        dbicl.associate(result_of([([0, 1], [0, 1])], 2))


def test_pooled_replicates_count_once():
    columns = {"kind": np.array(list("aaabbbbb")), "dose": np.array([1.0, 2, 4, 3, 9, 8, 7, 6])}
    single = result_of(
        [([0, 1], [0, 1, 2, 3, 4])], 2, 8, **{name: ("sample", each) for name, each in columns.items()}
    )
    tripled = {name: ("sample", each.repeat(3)) for name, each in columns.items()}
    pooled = replace(
        result_of([([0, 1], range(15))], 2, 24, **tripled),
        col_levels=np.arange(15) // 3,
        attrs={"preparation": {"groups": (np.arange(24) // 3).tolist()}},
    )
    assert len(dbicl.associate(single)) == 5
    pd.testing.assert_frame_equal(dbicl.associate(pooled), dbicl.associate(single))


def test_unrelated_annotations_rarely_pass():
    rng = np.random.default_rng(0)
    _, result = dbicl.simulate((400, 60), n_biclusters=100, rows=2, cols=(4, 40))
    columns = {
        "kind": rng.choice(list("abcd"), 60),
        "age": rng.normal(size=60),
        "stage": rng.integers(3, size=60),
    }
    table = dbicl.associate(result, pd.DataFrame(columns, result.axes["sample"].values))
    assert (table.groupby("test").p.agg(lambda p: (p < 0.05).mean()).between(0.01, 0.07)).all()
    assert table.q.min() > 0.05


def with_activity(*levels, **annotations):
    n = len(levels[0])
    result = result_of([([0, 1], range(n))] * len(levels), 2, n)
    result.axes.coords.update({name: ("sample", each) for name, each in annotations.items()})
    kinds = np.array(["graded programme"] * len(levels), object)
    return replace(result, kinds=kinds, sample_activity=np.array(levels, np.float32))


def follow_up(risk, rng):
    times, ends = rng.exponential(np.exp(-risk)), rng.exponential(1, len(risk))
    return {"time": np.ceil(20 * np.minimum(times, ends)), "event": (times < ends).astype(int)}


def test_activity_is_tested_in_all_samples():
    rng = np.random.default_rng(0)
    rare, dose = np.arange(128) < 5, rng.normal(size=128)
    levels = 6 * rare + rng.normal(size=128), rng.normal(size=128) - dose
    table = dbicl.associate(with_activity(*levels, fusion=np.where(rare, "E2A", "none"), dose=dose))
    assert set(table.test) == {"activity"}
    trend, fusion = (line for _, line in table[table.q < 0.001].iterrows())
    assert (fusion.effect, fusion.p) == pytest.approx((1, 2 / math.comb(128, 5)), rel=1e-6, abs=0)
    assert (trend.bicluster, trend.annotation, trend.direction) == (1, "dose", "falls")
    assert trend.effect == pytest.approx(np.corrcoef(levels[1], dose)[0, 1], abs=0.03)
    assert (fusion.bicluster, fusion.level, fusion.direction, fusion.n_level) == (0, "E2A", "higher", 5)
    assert fusion.difference == pytest.approx(levels[0][rare].mean() - levels[0][~rare].mean())


def test_a_rare_flag_is_never_surer_than_the_exact_test():
    flag, on = np.isin(range(200), [0, 1]).astype(int), np.arange(200) < 8
    exact = math.comb(8, 2) / math.comb(200, 2)
    held = result_of(
        [([0, 1], range(8))], 2, 200, flag=("sample", flag), dose=("sample", flag * range(1, 201))
    )
    table = dbicl.associate(replace(held, sample_activity=on[None].astype(np.float32)))
    assert table.p.min() == pytest.approx(exact)
    assert dbicl.associate(with_activity(range(6), arm=[0, 0, 0, 1, 1, 1])).p.item() == pytest.approx(0.1)


def test_a_covariate_takes_away_what_it_explains_and_no_more():
    rng = np.random.default_rng(0)
    site = rng.integers(3, size=300)
    ill = rng.random(300) < np.array([0.1, 0.9, 0.3])[site]
    noise = rng.normal(size=(2, 300))
    result = with_activity(5 * (site == 1) + noise[0], 5 * (site == 1) + ill + noise[1], ill=ill, site=site)
    assert (dbicl.associate(result, annotations="ill").q < 1e-9).all()
    table = dbicl.associate(result, covariates="site").set_index("bicluster")
    assert table.p[0] > 0.05 > 1e-5 > table.p[1]
    assert table.difference[1] == pytest.approx(1, abs=0.3)
    with pytest.raises(dbicl.InputError, match="cannot be a covariate: it has one value"):
        dbicl.associate(with_activity(noise[0], ill=ill, lab=["a"] * 300), covariates="lab")


def test_hazard_ratios_are_those_of_lifelines():
    rng = np.random.default_rng(0)
    level, age, arm = rng.normal(size=120), rng.normal(60, 9, 120), rng.choice(list("abc"), 120)
    result = with_activity(level, age=age, arm=arm, **follow_up(0.4 * level + age / 30 - 2, rng))
    columns = ["effect", "ci_low", "ci_high", "p"]
    plain = dbicl.associate(result, annotations="time")
    assert plain[["test", "annotation", "level", "direction"]].values.tolist() == [
        ["survival", "time", "event", "worse"]
    ]
    # From CoxPHFitter of lifelines 0.30.3, with the activity divided by its SD.
    assert plain.loc[0, columns].tolist() == pytest.approx([1.37849, 1.05025, 1.80932, 0.0207064], rel=1e-4)
    adjusted = dbicl.associate(result, survival=("time", "event"), covariates=["age", "arm"])
    assert adjusted.loc[0, columns].tolist() == pytest.approx(
        [1.47502, 1.12378, 1.93603, 0.00509467], rel=1e-4
    )


def test_activity_that_ranks_the_times_perfectly_is_not_lost():
    level = np.random.default_rng(0).normal(size=60)
    (line,) = dbicl.associate(with_activity(level, time=np.exp(-level), event=[1] * 60)).itertuples()
    assert (line.direction, line.effect > 100, line.p < 1e-10) == ("worse", True, True)


def test_a_state_without_events_is_judged_by_the_likelihood_ratio():
    spared = np.arange(80) % 4 == 0
    (line,) = dbicl.associate(with_activity(spared, time=np.arange(1.0, 81), event=~spared)).itertuples()
    at_risk = [(~spared[at:]).sum() / (80 - at) for at in np.flatnonzero(~spared)]
    assert line.direction == "better"
    assert line.p == pytest.approx(stats.chi2.sf(-2 * np.log(at_risk).sum(), 1), rel=1e-3, abs=0)


def test_survival_in_another_cohort():
    options = {"background": "realistic", "programmes": [20, 20]}
    matrix, truth = dbicl.simulate((300, 150), **options)
    cohort = matrix[::-1, :120].assign_coords(sample=[f"p{number}" for number in range(120)])
    sheet = pd.DataFrame(
        follow_up(truth.activity()[1].to_numpy()[:120], np.random.default_rng(0)), cohort["sample"].values
    )
    table = dbicl.associate(truth, sheet, matrix=cohort)
    assert table[table.q < 0.01][["bicluster", "test", "n_samples"]].values.tolist() == [[1, "survival", 120]]


TIMES, FLAGS = np.arange(1.0, 41), np.arange(40) % 2


@pytest.mark.parametrize(
    ("columns", "pairs", "doubtful"),
    [
        ({"futime": TIMES, "fustat": FLAGS, "er_status": FLAGS, "age_years": TIMES}, ["futime fustat"], []),
        (
            {"OS.time": TIMES, "OS": FLAGS, "PFI.time": TIMES, "PFI": FLAGS},
            ["OS.time OS", "PFI.time PFI"],
            [],
        ),
        (
            {"OS_MONTHS": TIMES, "OS_STATUS": np.array(["0:LIVING", "1:DECEASED"])[FLAGS]},
            ["OS_MONTHS OS_STATUS"],
            [],
        ),
        (
            {"survivalDays": TIMES, "vital_status": np.array(["Alive", "Dead"])[FLAGS]},
            ["survivalDays vital_status"],
            [],
        ),
        ({"t.dmfs": TIMES, "e.dmfs": FLAGS + 1}, ["t.dmfs e.dmfs"], []),
        ({"time": TIMES, "relapse": FLAGS == 1}, ["time relapse"], []),
        ({"time": TIMES, "censored": FLAGS}, [], ["time"]),
        ({"time": TIMES, "relapse_free": FLAGS}, [], ["time"]),
        ({"overall_survival_months": TIMES, "overall_survival": FLAGS}, [], ["overall_survival_months"]),
        ({"time": TIMES, "survival": np.array(["alive", "dead"])[FLAGS]}, ["time survival"], []),
        (
            {
                "Disease Free (Months)": TIMES,
                "Disease Free Status": np.array(["0:DiseaseFree", "1:Recurred/Progressed"])[FLAGS],
            },
            ["Disease Free (Months) Disease Free Status"],
            [],
        ),
        ({"days_to_death": np.where(FLAGS, TIMES, np.nan), "vital_status": FLAGS}, [], ["days_to_death"]),
        ({"time": TIMES % 4, "status": FLAGS}, [], []),
        ({"time": TIMES, "status": np.array(["treated", "control"])[FLAGS]}, [], []),
        ({"smoking_years": TIMES, "smoking_status": FLAGS}, [], []),
    ],
)
def test_censored_times_are_told_from_plain_numbers(columns, pairs, doubtful):
    found, skipped = evident_follow_up(columns)
    assert ([" ".join(pair) for pair in found], list(skipped)) == (pairs, doubtful)
    table = dbicl.associate(with_activity(np.sin(TIMES), other=TIMES, **columns))
    plain = set(table[table.test != "survival"].annotation)
    assert plain == {"other", *columns} - {*doubtful, *(name for pair in found for name in pair)}


@pytest.mark.parametrize(
    ("name", "cells", "as_levels", "as_trend"),
    [
        ("Batch no", [1, 2, 3, 4, 5] * 2, True, False),
        ("stage", [1, 2, 3] * 3, True, True),
        ("Subtype_Integrative", [1, 2, 3] * 3, True, False),
        ("cluster_size", [10, 25, 300] * 3, False, True),
        ("dose", [1, 10, 100] * 3, False, True),
        ("n_sites", [1, 4, 9] * 3, False, True),
        ("mutated", [0, 0, 0, 1, 1], True, False),
        ("age", [*map(str, range(40, 60)), ">89", "[Not Available]"], False, True),
        ("dose", ["1", "10", "100", "unknown"] * 3, False, True),
        ("dose", ["1", "10", "vehicle"] * 3, True, False),
        ("barcode", list("abcdef"), False, False),
    ],
)
def test_codes_are_no_trend_and_a_stray_word_is_missing(name, cells, as_levels, as_trend):
    trait = read_trait(name, np.array(cells, object if isinstance(cells[0], str) else int))
    assert (trait.codes is not None, trait.numbers is not None) == (as_levels, as_trend)


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["+", "-"], ("+", "-")),
        (["-", "+", "++", "NA"], ("+", "++", "-")),
        (["mutant", "-"], ("-", "mutant")),
        (["luminal", "basal", "-"], ("basal", "luminal")),
        (["ND", "HFD", "HFD, treated"], ("HFD", "HFD, treated", "ND")),
        (["0", "1", "ND"], ("0", "1")),
        (["[20,40]", "(40,60]", "[Not Available]"], ("(40,60]", "[20,40]")),
        (["Male", "male", "Female ", "FEMALE"], ("Female", "Male")),
        (["AA", "Aa", "aa"], ("AA", "Aa", "aa")),
    ],
)
def test_levels_as_people_type_them(cells, levels):
    assert read_trait("group", np.array(cells * 3, object)).levels == levels


@pytest.mark.parametrize(
    "alive", [1 - FLAGS, FLAGS == 0, np.where(FLAGS, "no", "yes"), np.where(FLAGS, "dead", "alive")]
)
def test_being_alive_is_not_the_event(alive):
    expected = dbicl.associate(with_activity(np.sin(TIMES), time=TIMES, dead=FLAGS))
    table = dbicl.associate(with_activity(np.sin(TIMES), time=TIMES, alive=alive))
    assert table[["test", "effect"]].equals(expected[["test", "effect"]])


def test_what_was_protected_from_lopsided_batches_is_not_surer_for_it():
    batch, ill = np.arange(100) < 50, np.isin(np.arange(100), [*range(45), *range(95, 100)])
    noise = np.random.default_rng(0).normal(size=(400, 100))
    effects = np.linalg.lstsq(np.column_stack([batch, ill, np.ones(100)]), noise.T)[0][0]
    result = with_activity(*(noise - np.outer(effects, batch)), ill=ill)
    record = {"batch": batch.tolist(), "protect": ill[:, None].tolist()}
    assert (dbicl.associate(replace(result, attrs={"preparation": record})).p < 0.05).mean() < 0.07


def test_it_says_what_it_skipped_and_how_it_read_the_rest(caplog):
    ages = np.array(["unknown", *map(str, range(39))], object)
    few = {"time": TIMES, "event": (TIMES < 3).astype(int)}
    result = with_activity(TIMES, age=ages, lab=["a"] * 40, wave=(TIMES % 5) * 7, **few)
    table = dbicl.associate(replace(result, attrs={"preparation": {"batch": "wave"}}))
    assert set(table.attrs["skipped"]) == {"lab", "time"}
    assert table[table.annotation == "age"].n_samples.tolist() == [39]
    assert set(table[table.annotation == "wave"].level) == {"0", "7", "14", "21", "28"}
    assert all(words in caplog.text for words in ('"lab": it has one value', "needs 5 events", '("unknown")'))


def test_null_sheets_rarely_pass_for_rare_states_and_tied_activity():
    rng = np.random.default_rng(0)
    levels = [8.0 * (rng.random(100) < 0.04) + rng.normal(0, each % 2, 100) for each in range(60)]
    columns = {f"flag{each}": rng.permutation(np.arange(100) < 3).astype(int) for each in range(30)}
    columns |= {f"dose{each}": rng.exponential(size=100) * (rng.random(100) < 0.05) for each in range(30)}
    for covariates in (), "age":
        table = dbicl.associate(
            with_activity(*levels, age=rng.normal(size=100), **columns), covariates=covariates
        )
        assert len(table) > 3000
        assert (table.p < 0.01).mean() <= 0.012
        assert table.q.min() > 0.05


@pytest.mark.parametrize(
    ("time", "event", "states", "is_censored"),
    [
        ("time", "status", [0, 1, 2], True),
        ("os_months", "status", ["NED", "DOD", "AWD"], True),
        ("days", "vital_status", ["alive", "dead", "lost to follow-up"], True),
        ("survival_years", "event", ["none", "local", "distant"], True),
        ("days", "status", ["mild", "severe", "control"], False),
        ("days", "er_status", [0, 1, 2], False),
    ],
)
def test_a_time_beside_an_event_that_cannot_be_read_is_no_plain_number(time, event, states, is_censored):
    rng = np.random.default_rng(0)
    result = with_activity(rng.normal(size=60), **{time: rng.exponential(size=60), event: states * 20})
    table = dbicl.associate(result)
    assert (time not in set(table["annotation"])) == is_censored
    assert (f'Recode "{event}"' in table.attrs["skipped"].get(time, "")) == is_censored
