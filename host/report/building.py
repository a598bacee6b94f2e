"""A report from a run's records, and from nothing else."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import nan
from statistics import fmean

import numpy as np

from toolhall.host.records.attempts import Attempt, Label
from toolhall.host.records.manifest import STRATEGY, Cell, Ratio
from toolhall.host.records.messages import Usage
from toolhall.host.records.models import Price
from toolhall.host.records.outcomes import ERRORS
from toolhall.host.report.schema import (
    CellReport,
    Counts,
    Estimate,
    Outlay,
    Pooled,
    Progress,
    Provenance,
    Report,
    Score,
    SearchReport,
    Spend,
)
from toolhall.host.report.stats import estimators, parallel
from toolhall.host.report.stats.across import contrasts, overall
from toolhall.host.report.stats.bills import Prices
from toolhall.host.report.stats.comparisons import comparisons
from toolhall.host.report.stats.doubts import cut_replies, is_suspect
from toolhall.host.report.stats.drops import drops
from toolhall.host.report.stats.forecast import forecast
from toolhall.host.report.stats.intervals import ratio
from toolhall.host.report.stats.progress import lacking_attempts, progress_of
from toolhall.host.report.stats.reliability import reliability, suite_means
from toolhall.host.report.stats.rows import Row, is_continuous, outcomes_of, panel_of, read_rows, usual_k
from toolhall.host.report.stats.sequential import sweep
from toolhall.host.report.stats.spending import by_subject, ways_of
from toolhall.host.store.reader import Run

_POOLED = ("pass_at", "pass_hat", "selectors", "curves")


def build_report(run: Run) -> Report:
    return report_of(run, [read_rows(run, cell) for cell in run.manifest.cells])


def report_of(run: Run, rows: Sequence[Sequence[Row]]) -> Report:
    """`rows` has those of each cell."""
    manifest = run.manifest
    prices = {title: model.spec.price for title, model in manifest.models.items()}
    labels = run.labels()
    ways = {id(group[0]): (group, ways_of(group, prices)) for group in by_subject(rows)}
    spending = [found for _, found in ways.values() if found]
    cells = []
    for cell, its in zip(manifest.cells, rows, strict=True):
        group, found = ways.get(id(its), ((), None))
        own = found if len(group) == 1 else ways_of([its], prices)
        cells.append(_cell(run, its[0].cell if its else cell, its, prices, labels, own.outlays if own else []))
    spend = {title: _spend(usage, prices.get(title)) for title, usage in sorted(run.spent().items())}
    costs = [one.cost for one in spend.values() if one.cost is not None]
    return Report(
        title=manifest.title,
        description=manifest.description,
        progress=Progress(
            planned=sum(cell.progress.planned for cell in cells),
            missing=sum(cell.progress.missing for cell in cells),
            missing_selections=sum(cell.progress.missing_selections for cell in cells),
        ),
        cells=cells,
        pooled=_pooled(rows, cells, prices),
        comparisons=comparisons(rows, spending),
        spending=[one.report() for one in spending],
        overall=overall(rows),
        suite_means=suite_means(manifest.cells, rows),
        contrasts=contrasts(rows),
        drops=drops(rows),
        spend=spend,
        cost=sum(costs) if costs else None,
        cost_partial=0 < len(costs) < len(spend),
        not_shown=run.stored_attempts() - len({one.id for its in rows for row in its for one in row.attempts}),
        provenance=Provenance(
            seed=manifest.seed,
            versions=manifest.versions,
            dates=manifest.dates,
            models=manifest.models,
            adjusted=manifest.adjusted,
            prompts=manifest.prompts,
            study=manifest.study,
        ),
    )


def _cell(
    run: Run, cell: Cell, rows: Sequence[Row], prices: Prices, labels: Mapping[int, Label], outlays: list[Outlay]
) -> CellReport:
    attempts = [one for row in rows for one in row.attempts]
    independent = [one for row in rows for one in row.independent]
    swept = sum(one.budget is not None for one in attempts)
    outcomes = outcomes_of(attempts)
    continuous = cell.continuous or is_continuous(rows)
    measured = [tokens for one in independent if (tokens := one.usage.tokens) or one.is_measured]
    counted = any(one.calls or one.tools is not None for one in independent)
    faults: Counter[str] = Counter()
    for one in independent:
        if one.faults:
            faults.update(one.faults)
    budgets, ceiling = sweep(rows)
    oracle = parallel.curve(rows, estimators.best_of if continuous else estimators.pass_at)
    return CellReport(
        model=cell.model,
        suite=cell.suite,
        condition=cell.condition,
        source=cell.source,
        continuous=continuous,
        tasks=sum(bool(row.attempts) for row in rows),
        tasks_planned=len(rows),
        skipped=cell.skipped,
        progress=progress_of(cell, rows),
        attempts=Counts(independent=len(independent), sweep=swept, forked=len(attempts) - len(independent) - swept),
        outcomes=outcomes,
        errors=sum(count for outcome, count in outcomes.items() if outcome in ERRORS),
        restarts=sum(one.restarted for one in attempts),
        cut_replies=sum(map(cut_replies, rows)),
        suspect_grades=[row.task.id for row in rows if is_suspect(row, run)],
        mean=parallel.average(rows),
        pass_at={} if continuous else oracle,
        pass_hat={} if continuous else parallel.curve(rows, estimators.pass_hat),
        best_of=oracle if continuous else {},
        selectors=parallel.selectors(rows, prices),
        curves=parallel.curves(rows, usual_k(rows), continuous=continuous),
        forecast={} if continuous else {k: one for k, one in forecast(rows).items() if k not in oracle},
        search=_search(independent),
        domains=_domains(rows),
        metrics=_metrics(rows),
        ratios={one.name: _ratio(rows, one) for one in cell.ratios},
        tokens_per_attempt=fmean(measured) if any(measured) else None,
        calls=sum(one.calls for one in independent) if counted or not independent else None,
        foreign_share=_foreign_share(rows),
        unfound=_unfound(rows),
        faults=dict(sorted(faults.items())),
        reliability=reliability(cell, rows, labels),
        estimated_requests=sum(one.usage.estimated_requests for one in attempts),
        budgets=budgets,
        budgets_count=cell.budgets_count,
        ceiling=ceiling,
        outlays=outlays,
        comparable=not cell.all_caveats,
        caveats=cell.all_caveats,
        notes=(*cell.notes, *_mixed_editions(attempts), *_lacking(cell, rows)),
        pool=cell.pool,
        data_version=cell.data_version,
        origin=cell.origin,
    )


def _mixed_editions(attempts: Sequence[Attempt]) -> Iterator[str]:
    editions = Counter(one.edition for one in attempts if one.calls)
    if len(editions) > 1:
        yield (
            f"Of the {editions.total():,} attempts that called tools, {editions.total() - editions[max(editions)]:,} "
            "were made before an upgrade of toolhall that corrected results of its bundled tools. To have them all "
            "on the same tools, run into a new folder."
        )


def _lacking(cell: Cell, rows: Sequence[Row]) -> Iterator[str]:
    if cell.source == "import" and (lacking := lacking_attempts(cell, rows)):
        planned = len(rows) * (cell.k + len(cell.budgets))
        yield f"The imported files lack {lacking:,} of {planned:,} attempts, so some tasks have fewer."


def _search(attempts: Sequence[Attempt]) -> SearchReport | None:
    if not (trees := [one.tree for one in attempts if one.tree]):
        return None
    totals = {name: sum(getattr(tree, name) for tree in trees) for name in ("verdicts", "abstentions", "unforked")}
    return SearchReport(branches=fmean(len(tree.nodes) for tree in trees), **totals)


def _domains(rows: Sequence[Row]) -> dict[str, Score]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.task.domain].append(row)
    if not any(groups):
        return {}
    return {domain: score for domain in sorted(groups) if (score := parallel.average(groups[domain]))}


def _metrics(rows: Sequence[Row]) -> dict[str, Score]:
    def measure(name: str, attempt: Attempt) -> float:
        return attempt.grade.metrics.get(name, nan) if attempt.grade else nan

    names = sorted({name for row in rows for one in row.independent if one.grade for name in one.grade.metrics})
    return {name: score for name in names if (score := parallel.average(rows, partial(measure, name), None))}


def _ratio(rows: Sequence[Row], wanted: Ratio) -> Estimate | None:
    pairs = []
    for row in rows:
        graded = [
            one.grade.metrics | {"score": one.score, "tokens": one.usage.tokens} for one in row.independent if one.grade
        ]
        if known := [(one[wanted.of], one[wanted.over]) for one in graded if {wanted.of, wanted.over} <= one.keys()]:
            pairs.append(np.mean(known, axis=0))
    table = np.array(pairs).reshape(-1, 2)
    return ratio(table[:, 0] * wanted.scale, table[:, 1], None)


def _unfound(rows: Sequence[Row]) -> Score | None:
    if all(one.unfound is None for row in rows for one in row.independent):
        return None
    return parallel.average(rows, lambda one: nan if one.unfound is None else float(one.unfound))


def _foreign_share(rows: Sequence[Row]) -> Estimate | None:
    known = [[one for one in row.independent if one.foreign_calls is not None] for row in rows]
    foreign = np.array([sum(one.foreign_calls or 0 for one in attempts) for attempts in known], dtype=float)
    return ratio(foreign, np.array([sum(one.calls for one in attempts) for attempts in known], dtype=float), (0, 1))


def poolable(cells: Sequence[Sequence[Row]]) -> tuple[list[Sequence[Row]], int]:
    """The cells of plain pass-or-fail attempts that reach their usual K, each as its tasks that do, and that K."""
    plain = [rows for rows in cells if rows and STRATEGY not in rows[0].cell.condition and not is_continuous(rows)]
    k = usual_k(row for rows in plain for row in rows)
    return [its for rows in plain if (its := [row for row in rows if len(row.independent) >= k > 0])], k


def _pooled(every: Sequence[Sequence[Row]], reports: Sequence[CellReport], prices: Prices) -> Pooled:
    cells, k = poolable(every)
    rows = [row for its in cells for row in its]
    comparable = not any(row.cell.caveats or row.cell.skipped for row in rows)
    about = {"cells": len(cells), "pairs": panel_of(rows).pairs, "comparable": comparable}
    if len(every) == 1 and len(rows) == len(every[0]) > 0 and all(len(row.independent) == k for row in rows):
        # The pool of one whole cell is that cell.
        return Pooled(**about, **{name: getattr(reports[0], name) for name in _POOLED})
    return Pooled(
        **about,
        pass_at=parallel.curve(rows, estimators.pass_at, k),
        pass_hat=parallel.curve(rows, estimators.pass_hat, k),
        selectors=parallel.selectors(rows, prices, k),
        curves=parallel.curves(rows, k, continuous=False),
    )


def _spend(usage: Usage, price: Price | None) -> Spend:
    hit_rate = usage.cached_tokens / usage.input_tokens if usage.input_tokens else None
    return Spend(usage=usage, cost=price.cost(usage) if price else None, cache_hit_rate=hit_rate)
